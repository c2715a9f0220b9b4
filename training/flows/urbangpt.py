"""Train the weights of `urbangpt`.

    python -m training.flows.urbangpt DATA -o src/citycast/flows/models/urbangpt/weights
    python -m training.flows.urbangpt DATA -o no-context --keep-encoder --option context=false --option tuning_steps=24

DATA has a folder for each set named in urbangpt_sets.py, with counts.parquet and areas.csv.
"""

import argparse
import logging
import time
from pathlib import Path

import torch

from citycast.cli.options import settings
from citycast.flows.models.urbangpt.model import UrbanGPT
from training.flows.urbangpt_sets import samplers

STEPS = {"pretraining_steps": 7000, "tuning_steps": 140}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--option", action="append", metavar="NAME=VALUE", help="a setting of the model")
    parser.add_argument("--keep-encoder", action="store_true", help="take the shipped encoder as it is")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    torch.set_flush_denormal(True)

    steps = STEPS | ({"pretraining_steps": 0} if options.keep_encoder else {})
    model = UrbanGPT(pretrained=options.keep_encoder, **steps | settings(options.option))
    model.learn(*samplers(options.data))
    model.save(options.output, half=True)
    print(f"Saved {options.output} after {time.process_time() / 60:.1f} minutes of processor time")


if __name__ == "__main__":
    main()
