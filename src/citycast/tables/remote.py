"""Parquet on any file system that fsspec knows, such as `s3://bucket/records/`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from citycast.errors import InputError
from citycast.extras import from_extra

PARQUET_ENDINGS = (".parquet", ".geoparquet", ".pq")


@dataclass(frozen=True)
class RemoteFile:
    system: Any
    path: PurePosixPath

    def __str__(self) -> str:
        return str(self.system.unstrip_protocol(str(self.path)))

    def scan(self, row_groups: list[int] | None = None) -> pl.LazyFrame:
        from pyarrow.dataset import FileSystemDataset

        whole = self._fragment()
        part = whole if row_groups is None else whole.subset(row_group_ids=row_groups)
        return pl.scan_pyarrow_dataset(FileSystemDataset([part], whole.physical_schema, whole.format, whole.filesystem))

    def row_groups(self) -> list[int]:
        """The rows in each."""
        return [group.num_rows for group in self._fragment().row_groups]

    def metadata(self) -> dict[str, str]:
        pairs = (self._fragment().metadata.metadata or {}).items()
        return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}

    def _fragment(self) -> Any:
        from pyarrow.dataset import ParquetFileFormat
        from pyarrow.fs import FSSpecHandler, PyFileSystem

        return ParquetFileFormat().make_fragment(str(self.path), PyFileSystem(FSSpecHandler(self.system)))


def is_url(path: object) -> bool:
    return isinstance(path, str) and "://" in path


def remote_files(url: str) -> Iterator[RemoteFile]:
    """Those of a file, a folder or a glob, passing over names within a folder that start with `.` or `_`."""
    try:
        system, path = from_extra("fsspec", "cluster").url_to_fs(url)
    except ImportError as error:
        raise InputError(f"{url} cannot be opened: {error}") from error
    found = [
        file
        for match in ([path] if system.exists(path) else sorted(system.glob(path)))
        for file in map(PurePosixPath, system.find(match))
        if file.suffix.lower() in PARQUET_ENDINGS
        and not any(part.startswith((".", "_")) for part in file.parts[len(PurePosixPath(match).parts) :])
    ]
    if not found:
        raise InputError(f"There is no Parquet file at {url}; check the path. Other formats are read from local disks.")
    return (RemoteFile(system, file) for file in found)
