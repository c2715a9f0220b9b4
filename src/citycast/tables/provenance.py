"""How a file that citycast wrote is told from one of the user's: by a checksum noted when it was written."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

RESULTS_NOTE = ".citycast-results.json"
"""Lies beside results that a folder or glob of inputs would take in, and names them and what they were made from."""
_RECORDS = {"run.json": {"citycast"}, "epidemic.json": {"settings", "scenarios"}}
"""The file that describes a job's folder, and the keys that show it to be ours. Its `files` holds the checksums."""
_MODEL_RECORD = {"model.json": {"format", "part", "name"}}
_FEWEST_FILES_OF_A_JOB = 3


def checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def note_checksums(draft: Path, names: Collection[str], folder: Path) -> None:
    """Add them to the draft's record. Jobs may share a folder and a record's name, so the others' entries stay."""
    for name, record in _records(draft, _RECORDS).items():
        earlier = _records(folder, _RECORDS).get(name, {})
        if earlier and _leaves_files_out(earlier):
            record["lists_every_file"] = False
        files = {
            file: noted for file, noted in _entries(earlier).items() if file not in names and (folder / file).exists()
        }
        files |= {file: checksum(draft / file) for file in names if file != name and (draft / file).is_file()}
        text = json.dumps(record | {"files": dict(sorted(files.items()))}, indent=2, ensure_ascii=False)
        (draft / name).write_text(text + "\n", encoding="utf-8")


def own_files(folder: Path, names: Collection[str]) -> set[str]:
    """Those of a job's `names` that are in `folder` as citycast left them."""
    records = _records(folder, _RECORDS)
    noted = [entry for record in records.values() for entry in _entries(record).items()]
    if _MODEL_RECORD.keys() <= set(names) and _records(folder, _MODEL_RECORD):
        return set(names)
    own = {name for name, digest in noted if name in names and _is_intact(folder / name, digest)}
    own |= records.keys() & names
    # Version 0.1 noted no checksums. Its run shows by a record and several files with the job's names.
    known = {name for name, _ in noted}
    unknown = {name for name in names if name not in {*known, *_RECORDS} and (folder / name).is_file()}
    is_older = len(unknown) >= _FEWEST_FILES_OF_A_JOB and any(map(_leaves_files_out, records.values()))
    return own | unknown if is_older else own


def has_record(names: Collection[str]) -> bool:
    """Whether a folder with these files can be recognised later. A cache has no record, and no user's files."""
    return not {*_RECORDS, *_MODEL_RECORD}.isdisjoint(names)


def results_note(folder: Path, results: Iterable[Path], made_from: Iterable[Path]) -> str:
    """The text of the folder's note, with `results` added. Paths are relative, so that the folder can move."""
    home = folder.resolve()
    entries = {name: entry for name, entry in _entries(_json(home / RESULTS_NOTE)).items() if (home / name).exists()}
    sources = [Path(os.path.relpath(source.resolve(), home)).as_posix() for source in made_from]
    for file in results:
        entries[file.relative_to(folder).as_posix()] = {"sha256": checksum(file), "made_from": sources}
    return json.dumps({"files": entries}, indent=2) + "\n"


def results_made_from(sources: Collection[Path], files: Collection[Path]) -> set[Path]:
    """The results, resolved, that lie among `files` and were made from one of them or of `sources`."""
    parents = {file.parent for file in files}
    # A job's note lies at the top of its folder, and its files at most one folder down.
    homes = {home for parent in parents for home in (parent.resolve(), parent.resolve().parent)}
    entries = [(home, *entry) for home in homes for entry in _entries(_json(home / RESULTS_NOTE)).items()]
    given = {path.resolve() for path in (*sources, *files)} if entries else set()
    return {
        (home / name).resolve()
        for home, name, entry in entries
        if isinstance(entry, dict)
        and any((home / source).resolve() in given for source in entry.get("made_from", ()))
        and _is_intact(home / name, entry.get("sha256"))
    }


def _leaves_files_out(record: Mapping[str, Any]) -> bool:
    return not record.get("lists_every_file", "files" in record)


def _is_intact(file: Path, digest: object) -> bool:
    return file.is_file() and os.access(file, os.R_OK) and checksum(file) == digest


def _records(folder: Path, kinds: Mapping[str, set[str]]) -> dict[str, dict[str, Any]]:
    return {name: record for name, keys in kinds.items() if keys <= (record := _json(folder / name)).keys()}


def _entries(record: Mapping[str, Any]) -> dict[str, Any]:
    return files if isinstance(files := record.get("files"), dict) else {}


def _json(file: Path) -> dict[str, Any]:
    """Empty unless the file holds a JSON object."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
