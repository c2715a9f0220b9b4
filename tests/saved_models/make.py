"""Adds a tiny folder for each model that has none, fitted on simulated data: python -m tests.saved_models.make

A folder that is there is never made again, since it stands for what users of an earlier release have saved.
"""

import json
from pathlib import Path

import polars as pl

from citycast import flows, people
from citycast.flows.models.analog.model import Analog
from citycast.flows.models.analog.network import Network
from citycast.learning.folders import SavedModel
from citycast.learning.weights import weights_of
from tests.flows.made_up import counts
from tests.people.made_up import AT_WORK, WEEK
from tests.people.made_up_zones import crowd
from tests.people.models.mstdp.tiny import TINY

HERE = Path(__file__).parent
PEOPLE = {"routine": {}, "mstdp": {"preset": TINY}, "habit": {}, "last-week": {}, "markov": {}}
FLOWS = ("analog", "last-value", "last-week", "weekly-median", "historical-rate")


def timelines():
    return people.timelines(pl.concat([crowd(16, *WEEK * 2), crowd(2, *[AT_WORK.replace("C", "D")] * 14, prefix="q")]))


def figures(folder):
    """A few numbers that any change to the model's forecast would move."""
    if folder.parent.name == "people":
        return people.forecast(timelines(), days=1, model=folder).best()["probability"].gather_every(60).to_list()
    return flows.forecast(counts(days=9), 3, model=folder)["mean"].to_list()


def fitted(part, name):
    if part == "people":
        return people.fit(timelines(), model=name, **PEOPLE[name])
    if name != "analog":
        return flows.fit(counts(), name)
    sizes = {"series_width": 8, "step_width": 8, "step_blocks": 1}
    tiny = Analog(SavedModel("flows", name, {"sizes": sizes}, weights_of(Network(**sizes))))
    return flows.fit(counts(), tiny, max_minutes=0.05)


if __name__ == "__main__":
    known = HERE / "figures.json"
    expected = json.loads(known.read_text()) if known.exists() else {}
    for part, names in (("people", PEOPLE), ("flows", FLOWS)):
        for folder in (HERE / part / name for name in names if not (HERE / part / name).exists()):
            fitted(part, folder.name).save(folder)
            expected[f"{part}/{folder.name}"] = [round(value, 5) for value in figures(folder)]
    known.write_text("{\n" + ",\n".join(f'  "{name}": {values}' for name, values in expected.items()) + "\n}\n")
