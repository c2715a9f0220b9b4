"""A file to read: on a disk, or inside a zip archive. Nothing is unpacked onto the disk."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from citycast.errors import InputError
from citycast.tables.listing import ending

MOST_BYTES_IN_MEMORY = 8 * 2**30
MOST_ARCHIVES_DEEP = 2


@dataclass(frozen=True)
class File:
    path: Path
    size: int
    members: tuple[str, ...] = ()
    """Its name within the archive at `path`; two names, for an archive in an archive."""

    @classmethod
    def on_disk(cls, path: Path) -> "File":
        return cls(path, path.stat().st_size)

    def __str__(self) -> str:
        return str(self.location)

    @property
    def location(self) -> Path:
        """Its path, as if archives were folders."""
        return self.path.joinpath(*(member.lstrip("/") for member in self.members))

    @property
    def ending(self) -> str:
        return ending(self.location)

    @property
    def is_gzipped(self) -> bool:
        return self.location.suffix.lower() == ".gz"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its own bytes, no longer compressed."""
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            for member in self.members:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(member))
            yield cast(IO[bytes], stack.enter_context(gzip.open(stream))) if self.is_gzipped else stream

    def read_bytes(self) -> bytes:
        self.require_fits_memory()
        with self.open() as stream:
            return stream.read()

    def path_or_bytes(self) -> Path | bytes:
        """For a library's reader. The path is absolute, since a worker has a working folder of its own."""
        return self.read_bytes() if self.members else self.path.absolute()

    def require_fits_memory(self) -> None:
        if self.size > MOST_BYTES_IN_MEMORY:
            raise InputError(
                f"{self} has {self.size / 2**30:,.0f} GiB, and such a file is read in memory, up to "
                f"{MOST_BYTES_IN_MEMORY // 2**30} GiB; save it as Parquet or as CSV in UTF-8, outside any zip archive."
            )


def files_in(archive: File) -> list[File]:
    """Those of the archives within it too, without what operating systems add, such as `__MACOSX`."""
    with archive.open() as stream, zipfile.ZipFile(stream) as opened:
        entries = sorted((entry for entry in opened.infolist() if not entry.is_dir()), key=lambda e: e.filename)
    files = []
    for entry in entries:
        if entry.flag_bits & 1:
            raise InputError(f"{archive} is locked with a password; unzip it first.")
        if not any(part.startswith((".", "_", "~$")) for part in PurePosixPath(entry.filename).parts):
            file = File(archive.path, entry.file_size, (*archive.members, entry.filename))
            files += files_in(file) if file.ending == ".zip" and len(file.members) < MOST_ARCHIVES_DEEP else [file]
    return files
