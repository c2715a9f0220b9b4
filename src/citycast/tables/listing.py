"""Which files a path, folder, glob or URL stands for."""

import glob
import os
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from citycast.errors import InputError
from citycast.messages import counted, log
from citycast.tables.failures import explained
from citycast.tables.provenance import results_made_from
from citycast.tables.remote import RemoteFile, is_url, remote_files
from citycast.tables.scope import current_scope


def ending(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def listed_files(source: Any, formats: Collection[str]) -> list[Path | RemoteFile]:
    """A folder or glob leaves out the results that citycast wrote among its inputs, unless there is nothing else."""
    sources = source if isinstance(source, list | tuple) else [source]
    found = {path: _matches(path) for path in (Path(given).expanduser() for given in sources if not is_url(given))}
    results = _results_among(found)
    if not any(_chosen(matches, formats, results) for matches in found.values()):
        results = set()
    files: list[Path | RemoteFile] = []
    for given in sources:
        if is_url(given):
            with explained(given):
                files += remote_files(given)
            continue
        matches = found[Path(given).expanduser()]
        if not matches:
            raise InputError(f"There is no file or folder {str(given)!r}; check the path.")
        chosen = _chosen(matches, formats, results)
        if not chosen and not any(results.intersection(inside) for inside in matches.values()):
            raise InputError(f"The folder {given} holds no file ending in {', '.join(formats)}.")
        files += chosen
    if results:
        log.info("Passed over %s that citycast wrote, such as %s", counted(len(results), "file"), min(results))
    scope = current_scope()
    scope.sources.update(dict.fromkeys(found))
    scope.read.update(file for file in files if isinstance(file, Path))
    return list(dict.fromkeys(files))


def reachable_files(sources: Sequence[Path]) -> list[Path]:
    """Every local file that a reader of any format might take from `sources`."""
    found = {source: _matches(source) for source in sources}
    results = _results_among(found)
    return [file for matches in found.values() for files in matches.values() for file in files if file not in results]


def sources_around(outputs: Collection[Path]) -> list[Path]:
    """The folders and globs of inputs that take in one of `outputs`, and the first and last file read from each."""
    scope, written, around = current_scope(), {output.resolve() for output in outputs}, []
    for source in scope.sources:
        root = Path(*takewhile(lambda part: glob.escape(part) == part, source.parts)).resolve()
        if any(root in output.parents for output in written):
            files = [file for inside in _matches(source).values() for file in inside]
            if any(file.resolve() in written for file in files):
                inputs = [file for file in files if file in scope.read]
                around += [source, *inputs[:1], *inputs[-1:]]
    return around


def _matches(path: Path) -> dict[Path, list[Path]]:
    """Each file or folder that `path` names, and the files in it."""
    # A declared input may be no path at all, and too long for one; `Path.exists` would raise.
    names = [path] if os.path.exists(path) else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH110, PTH207
    return {name: _files_within(name) if name.is_dir() else [name] for name in names}


def _files_within(folder: Path) -> list[Path]:
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    ]


def _results_among(found: Mapping[Path, Mapping[Path, list[Path]]]) -> set[Path]:
    """A file that is named outright is an input, whoever wrote it."""
    files = [file for matches in found.values() for inside in matches.values() for file in inside]
    swept = [file for file in files if file not in found]
    results = current_scope().results | results_made_from(found.keys(), files) if swept else set()
    names = {result.name for result in results}
    return {file for file in swept if file.name in names and file.resolve() in results}


def _chosen(matches: Mapping[Path, list[Path]], formats: Collection[str], results: set[Path]) -> list[Path]:
    chosen = []
    for match, inside in matches.items():
        files = [file for file in inside if file not in results]
        if inside != [match]:
            # A .txt beside tables is a note, as GeoLife's labels are; it is data only where there is nothing else.
            files = [f for f in files if ending(f) in formats] or [f for f in files if ending(f) == ".txt"]
        chosen += files
    return chosen
