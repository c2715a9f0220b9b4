"""Where a pretrained backbone's files lie, which revision they are, and whether they are whole.

A backbone is a Hugging Face name or a folder. `NAME@REVISION` pins it: to a commit of the hub, or for a folder to a
digest of its weights.
"""

import functools
import hashlib
import re
from pathlib import Path

from citycast.errors import InputError
from citycast.extras import from_extra
from citycast.messages import log

# The commits that the shipped weights were trained on. Models of formats 1 and 2 name these backbones without one.
REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "dslim/distilbert-NER": "dfa2838a127384aabb82ed7719e16dab84c42a2a",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
REVISION_DIGITS = 40

_WEIGHTS = "model*.safetensors"
_DOWNLOADED = ["*.json", "*.txt", "*.model", "*.jinja", _WEIGHTS]
# Without a tokenizer's files, transformers makes up one that knows no words, or that lower-cases a cased model's.
_NEEDED = {
    "config.json": [["config.json"]],
    "model.safetensors": [["model.safetensors"], ["model.safetensors.index.json"]],
    "tokenizer_config.json": [["tokenizer_config.json"]],
    "tokenizer.json": [["tokenizer.json"], ["vocab.txt"], ["vocab.json", "merges.txt"], ["*.model"]],
}
"""For each part, the sets of files that may hold it."""


def absolute(backbone: str | Path) -> str:
    """A folder by its full path, so that a saved model finds it from anywhere."""
    name, revision = _split(str(backbone))
    return _joined(str(Path(name).resolve()), revision) if Path(name).is_dir() else str(backbone)


def pinned(backbone: str) -> str:
    """`NAME@REVISION`, with the revision that `folder_of` gives."""
    name, revision = _split(backbone)
    if revision is None:
        folder = folder_of(name)
        revision = _digest(folder) if Path(name).is_dir() else folder.name
    return _joined(name, revision)


def folder_of(backbone: str) -> Path:
    """A backbone that is whole on this computer is used without asking the hub. Any other is downloaded."""
    name, revision = _split(backbone)
    is_local = Path(name).is_dir()
    folder = Path(name) if is_local else _snapshot(name, revision)
    if lacking := _lacking(folder):
        raise not_whole(backbone, folder, f"it lacks {', '.join(lacking)}")
    if is_local and revision and revision != _digest(folder):
        raise InputError(
            f"The weights in {folder} are not those that the model was fitted on; put those back, or fit it again."
        )
    return folder


def not_whole(backbone: str, folder: Path, cause: str) -> InputError:
    name, _ = _split(backbone)
    fix = (
        "copy it again, or save both the model and its tokenizer there with save_pretrained"
        if Path(name).is_dir()
        else f"delete {folder.parent.parent} and run again while online, or give another backbone"
    )
    return InputError(f"The backbone {name!r} cannot be loaded ({cause}); {fix}.")


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def _split(backbone: str) -> tuple[str, str | None]:
    if found := re.fullmatch(rf"(.+)@([0-9a-f]{{{REVISION_DIGITS}}})", backbone):
        return found[1], found[2]
    return backbone, None if Path(backbone).is_dir() else REVISIONS.get(backbone)


def _joined(name: str, revision: str | None) -> str:
    return f"{name}@{revision}" if revision else name


def _snapshot(name: str, revision: str | None) -> Path:
    hub = from_extra("huggingface_hub", "text")
    try:
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str) and not _lacking(Path(config).parent):
            return Path(config).parent
        log.warning("Downloading the pretrained model %s from Hugging Face, once. None of your data is sent.", name)
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=_DOWNLOADED, ignore_patterns=["*/*"]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The backbone {_joined(name, revision)!r} cannot be loaded ({first_line(error)}); give the name of a "
            "Hugging Face model while online, or a folder with its safetensors weights."
        ) from error


def _lacking(folder: Path) -> list[str]:
    def holds(pattern: str) -> bool:
        # A cache's file is a link, which outlives the blob that it leads to.
        return any(file.is_file() for file in folder.glob(pattern))

    lacking = [part for part, choices in _NEEDED.items() if not any(all(map(holds, files)) for files in choices)]
    if holds(index := "model.safetensors.index.json"):
        shards = set(re.findall(r'"([^"]+\.safetensors)"', (folder / index).read_text("utf-8", "replace")))
        lacking += sorted(shard for shard in shards if not holds(shard))
    return lacking


def _digest(folder: Path) -> str:
    files = sorted(folder.resolve().glob(_WEIGHTS))
    each = "".join(_file_digest(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    return hashlib.sha256(each.encode()).hexdigest()[:REVISION_DIGITS]


@functools.cache
def _file_digest(file: Path, changed_ns: int, size: int) -> str:
    """The time and the size only tell the cache when to read the file again."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
