"""Folders that releases have saved, which every later one must open."""

import json
import shutil

import pytest

from citycast import InputError, flows, people, places
from citycast.learning.folders import FORMAT_VERSION
from tests.saved_models.make import HERE, figures

EXPECTED = json.loads((HERE / "figures.json").read_text())
NETWORKS = ("people/routine", "people/mstdp", "flows/analog", "places/spabert")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_forecasts_as_when_it_was_saved(name):
    assert figures(HERE / name) == pytest.approx(EXPECTED[name], rel=1e-3, abs=1e-4)


def test_analog_of_format_1_is_the_same_when_saved_again(tmp_path):
    flows.load(HERE / "flows/analog").save(again := tmp_path / "flows/analog")
    assert json.loads((again / "model.json").read_text())["format"] == FORMAT_VERSION
    assert figures(again) == figures(HERE / "flows/analog")


def test_only_format_1_may_lack_the_layers_that_came_later(tmp_path):
    described(format=2)(folder := shutil.copytree(HERE / "flows/analog", tmp_path / "model"))
    with pytest.raises(InputError, match="save or copy it again"):
        flows.load(folder)


def test_a_typing_part_without_its_labels_is_refused(tmp_path):
    folder = shutil.copytree(HERE / "places/spabert", tmp_path / "model")
    described(settings=json.loads((folder / "model.json").read_text())["settings"] | {"labels": []})(folder)
    with pytest.raises(InputError, match="save or copy it again"):
        places.load(folder)


def described(**changes):
    def damage(folder):
        (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))

    return damage


DAMAGES = {
    "cut arrays": lambda folder: (file := folder / "arrays.safetensors").write_bytes(file.read_bytes()[:2000]),
    "no description": lambda folder: (folder / "model.json").unlink(),
    "another's arrays": lambda folder: shutil.copy(HERE / "people/habit/arrays.safetensors", folder),
    "another program's": lambda folder: (folder / "model.json").write_text('{"format": "layers-model"}'),
    "unknown settings": described(settings={"sizes": {"depth": 3}}),
    "settings that are no mapping": described(settings=[1]),
    "a name that is no text": described(name=["a"]),
    "a newer model": described(name="oracle"),
    "a newer format": described(format=FORMAT_VERSION + 1),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", NETWORKS)
def test_a_truncated_foreign_or_newer_folder_is_refused_with_the_fix(name, damage, tmp_path):
    DAMAGES[damage](folder := shutil.copytree(HERE / name, tmp_path / "model"))
    with pytest.raises(InputError, match=r"save or copy it again|upgrade citycast"):
        {"people": people, "flows": flows, "places": places}[name.split("/")[0]].load(folder)
