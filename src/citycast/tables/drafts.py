"""Output is written beside its target and renamed, so an interrupted run leaves the earlier result whole."""

import errno
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from citycast.errors import InputError
from citycast.tables.listing import sources_around
from citycast.tables.protection import check_folder, check_not_inputs
from citycast.tables.provenance import RESULTS_NOTE, note_checksums, results_note

DRAFT_PREFIX = ".citycast-draft-"
_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


@contextmanager
def _hidden_folder(beside: Path, prefix: str = DRAFT_PREFIX) -> Iterator[Path]:
    """A hidden folder in `beside`, and so on its disk, that only its owner can enter and that goes with the block."""
    if re.match(r"\w{2,}:(/|$)", beside.as_posix()):
        raise InputError(f"Cannot write to a URL ({beside}); give a local path, and copy the result from there.")
    try:
        beside.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=beside))
    except OSError as error:
        if DRAFT_PREFIX in str(beside):
            raise
        raise InputError(f"Cannot write in {beside} ({error.strerror}); choose another output path.") from error
    try:
        yield folder
    except Exception as error:
        # Polars, Arrow and safetensors each wrap the system's words in an error of their own.
        cause = next((words for words in _NO_ROOM if words in str(error)), None)
        if cause is None or DRAFT_PREFIX in str(beside) or isinstance(error, InputError):
            raise
        raise InputError(f"Cannot write in {beside} ({cause}); free some space, or choose another path.") from error
    finally:
        shutil.rmtree(folder)


def spill_folder(out: Path) -> AbstractContextManager[Path]:
    """For raw records: on the output's disk, since /tmp is often small, and apart from the draft that is published."""
    return _hidden_folder(out, ".citycast-spill-")


@contextmanager
def replacing(path: str | Path, *, private: bool = False) -> Iterator[Path]:
    """Give a path to write to; it takes the place of `path` if the block ends well, and `path` is no input."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder; give a file name.")
    with _hidden_folder(target.parent) as folder:
        yield folder / target.name
        check_not_inputs([target])
        if private:
            (folder / target.name).chmod(0o600)
        _publish(folder, target.parent, [target.name])


@contextmanager
def replacing_files(folder: str | Path, *, stale: Sequence[str] = ()) -> Iterator[Path]:
    """Give a folder to write to; its files and subfolders move into `folder` if the block ends well.

    Files of an earlier run named in `stale` (relative paths) go unless written again. The user's other files stay. An
    input or a file of the user's under one of the names is refused: at once if it is in `stale`, else at the end.
    """
    target = Path(folder)
    is_new = not target.exists()
    try:
        with _hidden_folder(target) as draft:
            check_folder(target, stale)
            yield draft
            paths = sorted(draft.rglob("*"))
            written = [path.relative_to(draft).as_posix() for path in paths if path.is_file()]
            check_folder(target, {*written, *stale})
            note_checksums(draft, {*written, *stale}, target)
            for path in filter(Path.is_dir, paths):
                _make_folder(target / path.relative_to(draft), _mode(path))
            _publish(draft, target, written)
            for name in set(stale) - set(written):
                (target / name).unlink(missing_ok=True)
    finally:
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()


def _make_folder(folder: Path, mode: int) -> None:
    """One that is there keeps its mode, unless the new one is for its owner alone."""
    folder.mkdir(mode, exist_ok=True)
    if not mode & _OTHERS:
        folder.chmod(_mode(folder) & ~_OTHERS)


def _publish(draft: Path, folder: Path, names: Collection[str]) -> None:
    """No file becomes open to more people than the one that it replaces."""
    for name in names:
        if (folder / name).is_file():
            (draft / name).chmod(_mode(draft / name) & _mode(folder / name))
    for name in names:
        (draft / name).replace(folder / name)
    results = [folder / name for name in names]
    if DRAFT_PREFIX not in str(folder) and (sources := sources_around(results)):
        note = draft / RESULTS_NOTE
        note.write_text(results_note(folder, results, sources), encoding="utf-8")
        note.replace(folder / RESULTS_NOTE)


def _mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)
