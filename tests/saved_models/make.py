"""Adds a tiny folder for each model that has none, fitted on simulated data: python -m tests.saved_models.make

A folder that is there is never made again, since it stands for what users of an earlier release have saved.
"""

import contextlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl

from citycast import flows, people, places
from citycast.flows.models.analog.model import Analog
from citycast.flows.models.analog.network import Network
from citycast.learning.folders import SavedModel
from citycast.learning.weights import weights_of
from tests.flows.made_up import counts
from tests.people.made_up import AT_WORK, WEEK
from tests.people.made_up_zones import crowd
from tests.people.models.mstdp.tiny import TINY
from tests.places import tiny
from tests.places.classification.test_classifying import town
from tests.places.geoparsing import made_up

HERE = Path(__file__).resolve().parent
PEOPLE = {"routine": {}, "mstdp": {"preset": TINY}, "habit": {}, "last-week": {}, "markov": {}}
FLOWS = ("analog", "analog-format-2", "last-value", "last-week", "weekly-median", "historical-rate")
PLACES = ("spabert", "spabert-format-3", "geolm")
BACKBONE = "places/backbone"
"""Relative to this folder, so that the saved settings name no machine."""


def timelines():
    return people.timelines(pl.concat([crowd(16, *WEEK * 2), crowd(2, *[AT_WORK.replace("C", "D")] * 14, prefix="q")]))


def figures(folder):
    """A few numbers that any change to the model's forecast would move."""
    if folder.parent.name == "people":
        return people.forecast(timelines(), days=1, model=folder).best()["probability"].gather_every(60).to_list()
    if folder.parent.name == "places":
        texts, spans = made_up.marked("From [Springfield] to [Paris], [Texas].")
        with contextlib.chdir(HERE):
            if folder.name.startswith("spabert"):
                return places.classify(town(5).drop("type"), model=folder, neighbours=2)["probability"].to_list()
            return places.geoparse(texts, made_up.gazetteer(), spans, model=folder, top_k=2)["score"].to_list()
    return flows.forecast(counts(days=9), 3, model=folder)["mean"].to_list()


def fitted(part, name):
    if part == "people":
        return people.fit(timelines(), model=name, **PEOPLE[name])
    if part == "places":
        if not (HERE / BACKBONE).exists():
            shutil.copytree(tiny.backbone(), HERE / BACKBONE)
        model = tiny.text_model() if name == "geolm" else places.fit(town(), backbone=tiny.backbone(), max_steps=30)
        return replace(
            model, settings={k: BACKBONE if k.endswith("backbone") else v for k, v in model.settings.items()}
        )
    if not name.startswith("analog"):
        return flows.fit(counts(), name)
    sizes = {"series_width": 8, "step_width": 8, "step_blocks": 1}
    small = Analog(SavedModel("flows", "analog", {"sizes": sizes}, weights_of(Network(**sizes))))
    return flows.fit(counts(), small, max_minutes=0.05)


if __name__ == "__main__":
    known = HERE / "figures.json"
    expected = json.loads(known.read_text()) if known.exists() else {}
    for part, names in (("people", PEOPLE), ("flows", FLOWS), ("places", PLACES)):
        for folder in (HERE / part / name for name in names if not (HERE / part / name).exists()):
            with contextlib.chdir(HERE):
                fitted(part, folder.name).save(folder)
            expected[f"{part}/{folder.name}"] = [round(value, 5) for value in figures(folder)]
    known.write_text("{\n" + ",\n".join(f'  "{name}": {values}' for name, values in expected.items()) + "\n}\n")
