"""Which files a path, folder, glob or URL stands for."""

import glob
from collections.abc import Collection
from pathlib import Path
from typing import Any

from citycast.errors import InputError
from citycast.tables.failures import explained
from citycast.tables.remote import RemoteFile, is_url, remote_files


def ending(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def listed_files(source: Any, formats: Collection[str]) -> list[Path | RemoteFile]:
    files: list[Path | RemoteFile] = []
    for given in source if isinstance(source, list | tuple) else [source]:
        if is_url(given):
            with explained(given):
                files += remote_files(given)
            continue
        path = Path(given).expanduser()
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file or folder {str(given)!r}; check the path.")
        for match in matches:
            files += _files_within(match, formats) if match.is_dir() else [match]
    return list(dict.fromkeys(files))


def _files_within(folder: Path, formats: Collection[str]) -> list[Path]:
    inside = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    ]
    # A .txt beside tables is a note, as GeoLife's labels are; it is data only where there is nothing else.
    files = [file for file in inside if ending(file) in formats] or [f for f in inside if ending(f) == ".txt"]
    if not files:
        raise InputError(f"The folder {folder} holds no file ending in {', '.join(formats)}.")
    return files
