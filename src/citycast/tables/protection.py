"""What an output may not replace: an input, another output, or a file of the user's that only shares its name."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from citycast.errors import InputError
from citycast.tables.listing import reachable_files
from citycast.tables.provenance import has_record, own_files
from citycast.tables.scope import current_scope

_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")


def check_outputs(outputs: Sequence[Path]) -> None:
    """A command's files and folders, before its work. Names that differ only in case are one on macOS and Windows."""
    seen: dict[str, Path] = {}
    for output in outputs:
        name = str(output.resolve()).casefold()
        if name in seen:
            raise InputError(f"Two outputs would both be written to {seen[name]}; give each its own name.")
        seen[name] = output
    check_not_inputs(outputs)


def check_not_inputs(outputs: Iterable[Path]) -> None:
    """Files are compared by what they are and not by name, which sees through links and letter case."""
    existing = {_identity(output): output for output in outputs if output.is_file()}
    if not existing:
        return
    scope = current_scope()
    inputs = {*scope.read, *reachable_files(list(scope.sources))}
    inputs |= {file.with_suffix(part) for file in inputs if file.suffix.lower() == ".shp" for part in _SHAPEFILE_PARTS}
    for file in sorted(inputs):
        if file.is_file() and (output := existing.get(_identity(file))):
            other_name = "" if file == output else f" {file}"
            raise InputError(f"{output} is the input{other_name}, which would be lost; choose another output path.")


def check_folder(folder: Path, names: Collection[str]) -> None:
    """Before the files `names` of `folder` are replaced or removed. Folders and globs of inputs then pass them over."""
    own = own_files(folder, names)
    current_scope().results.update((folder / name).resolve() for name in own)
    check_not_inputs(folder / name for name in names)
    taken = [name for name in sorted(names) if name not in own and _holds_anything(folder / name)]
    if taken and has_record(names):
        raise InputError(
            f"{', '.join(str(folder / name) for name in taken)} would be lost, and citycast did not write "
            f"{'it, or it has' if len(taken) == 1 else 'them, or they have'} been changed since; "
            f"move or delete {'it' if len(taken) == 1 else 'them'}, or choose another output folder."
        )


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


def _holds_anything(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and path.stat().st_size > 0)
