"""Backbones in a made-up cache of the hub, and in folders. The hub itself is a folder too."""

import json
import pickle
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from citycast import InputError, flows, places
from citycast.flows.models.urbangpt import model as urbangpt
from citycast.learning import backbones
from citycast.learning.pretrained import load_pretrained
from citycast.places.encoder import model as places_model
from tests.flows.models.urbangpt import tiny as tiny_urbangpt
from tests.places import tiny

NAME, OLD, NEW = "made/up", "a" * 40, "b" * 40
WORDS = "embeddings.word_embeddings.weight"


class Hub:
    def __init__(self, cache):
        self.repository, self.downloads, self.is_online = cache / "models--made--up", [], True

    def put(self, revision, source=None):
        """Into the cache, as the latest revision. `NEW` has other weights than `OLD`."""
        folder = self.repository / "snapshots" / revision
        shutil.copytree(source or tiny.backbone(), folder, dirs_exist_ok=True)
        if revision == NEW:
            change_weights(folder, lambda weights: {name: -array for name, array in weights.items()})
        (self.repository / "refs").mkdir(exist_ok=True)
        (self.repository / "refs/main").write_text(revision)
        return folder

    def download(self, name, *, revision, **patterns):
        self.downloads.append(revision)
        # Offline, the real one gives whatever part of the snapshot is there.
        return str(self.put(revision or NEW) if self.is_online else self.repository / "snapshots" / OLD)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", hub.download)
    return hub


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(tiny.backbone(), tmp_path / "backbone"))


def change_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def words_of(model):
    return model.encoder.backbone.get_input_embeddings().weight.cpu().numpy()


def settings_in(folder):
    return json.loads((folder / "model.json").read_text())["settings"]


def test_a_saved_model_keeps_its_revision_when_the_hub_moves_on(hub, tmp_path):
    hub.put(OLD)
    model = places.Model.untrained(NAME)
    words, sent = words_of(model), pickle.dumps(model)
    model.save(tmp_path / "model")
    assert settings_in(tmp_path / "model")["backbone"] == f"{NAME}@{OLD}"
    assert hub.downloads == []

    shutil.rmtree(hub.repository)
    assert np.array_equal(words_of(places.Model.untrained(NAME)), -words)
    assert np.array_equal(words_of(pickle.loads(sent)), words)
    assert np.array_equal(words_of(places.load(tmp_path / "model")), words)
    assert hub.downloads == [None, OLD]


def test_urbangpt_is_saved_with_its_revision(hub, tmp_path):
    hub.put(OLD, tiny_urbangpt.backbone())
    model = urbangpt.UrbanGPT(backbone=NAME)
    model.is_ready = True
    model.save(saved := tmp_path / "model")
    assert settings_in(saved)["backbone"] == f"{NAME}@{OLD}"

    description = json.loads((saved / "model.json").read_text().replace(f"@{OLD}", ""))
    (saved / "model.json").write_text(json.dumps(description | {"format": 2}))
    earlier = flows.load(saved)
    assert earlier.is_ready and earlier.settings == model.settings


def test_an_earlier_format_gets_the_revision_that_was_shipped_then(hub, tmp_path, monkeypatch):
    monkeypatch.setitem(backbones.REVISIONS, NAME, OLD)
    old = load_file(hub.put(OLD) / "model.safetensors")[WORDS]
    hub.put(NEW)
    places_model.SavedModel("places", "spabert", {"backbone": NAME, "offsets": True}, format=2).write(
        tmp_path / "model"
    )
    assert np.array_equal(words_of(places.load(tmp_path / "model")), old)


def test_the_shipped_models_name_the_revisions_that_earlier_formats_get():
    folders = [urbangpt.SHIPPED, *(places_model.SHIPPED / name for name in places_model.NAMES)]
    named = {value for folder in folders for key, value in settings_in(folder).items() if key.endswith("backbone")}
    assert named == {f"{name}@{revision}" for name, revision in backbones.REVISIONS.items()}


@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json", "config.json", "model.safetensors"])
def test_a_cache_that_lacks_a_file_is_completed_or_else_refused(hub, file):
    (hub.put(OLD) / file).unlink()
    hub.is_online = False
    with pytest.raises(InputError, match=f"lacks {file}.*delete .*models--made--up"):
        load_pretrained(f"{NAME}@{OLD}", "AutoModel")
    hub.is_online = True
    assert load_pretrained(f"{NAME}@{OLD}", "AutoModel")[1].tokenize("Bank") == ["Bank"]


def with_short_vocabulary(folder):
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("\n".join(tiny.VOCABULARY[:50]))


def cut(file):
    return lambda folder: (folder / file).write_bytes((folder / file).read_bytes()[:200])


DAMAGES = {
    "lacks tokenizer.json": lambda folder: (folder / "tokenizer.json").unlink(),
    "lacks tokenizer_config.json": lambda folder: (folder / "tokenizer_config.json").unlink(),
    "lacks model-2.safetensors": lambda folder: (folder / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": {WORDS: "model-2.safetensors"}})
    ),
    "knows only 50": with_short_vocabulary,
    "no weights that fit encoder": lambda folder: change_weights(
        folder, lambda weights: {name: array for name, array in weights.items() if "query" not in name}
    ),
    "no weights that fit embeddings": lambda folder: change_weights(
        folder, lambda weights: weights | {WORDS: weights[WORDS][:9]}
    ),
    "header": cut("model.safetensors"),
    "line": cut("tokenizer.json"),
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_a_folder_that_is_not_whole_is_refused(folder, cause):
    DAMAGES[cause](folder)
    with pytest.raises(InputError, match=f"{cause}.*copy it again"):
        load_pretrained(folder, "AutoModel")


def test_a_folder_needs_no_pooler(folder):
    change_weights(folder, lambda weights: {name: array for name, array in weights.items() if "pooler" not in name})
    assert np.array_equal(words_of(places.Model.untrained(folder)), words_of(tiny.model()))


def test_a_folder_whose_weights_changed_after_fitting_is_refused(folder, tmp_path):
    places.Model.untrained(folder).save(tmp_path / "model")
    assert np.array_equal(words_of(places.load(tmp_path / "model")), words_of(tiny.model()))
    change_weights(folder, lambda weights: weights | {WORDS: -weights[WORDS]})
    with pytest.raises(InputError, match="not those that the model was fitted on"):
        words_of(places.load(tmp_path / "model"))
