import numpy as np
import pytest

from citycast import InputError
from citycast.learning.folders import SavedModel


@pytest.fixture
def folder(tmp_path):
    SavedModel("people", "habit", {"width": 2}, {"w": np.arange(6).reshape(2, 3).T}).write(tmp_path)
    return tmp_path


def test_a_model_reads_back_and_is_private(folder):
    saved = SavedModel.read(folder, "people")
    assert (saved.settings, saved.arrays["w"].tolist()) == ({"width": 2}, [[0, 3], [1, 4], [2, 5]])
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("arrays.safetensors", lambda content: content[:-5], "not a whole"),
        ("model.json", lambda content: b"[]", "not a whole"),
        ("model.json", lambda content: content.replace(b'"format": ', b'"format": 9'), "upgrade"),
        ("model.json", lambda content: content.replace(b"people", b"flows"), "holds a flows model"),
    ],
)
def test_truncated_foreign_and_newer_models_are_refused(folder, file, damage, message):
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(InputError, match=message):
        SavedModel.read(folder, "people")
