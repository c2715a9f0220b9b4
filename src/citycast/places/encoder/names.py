"""What a model of places may be called. This imports no PyTorch, so a name can be checked before it is needed."""

from pathlib import Path

from citycast.errors import InputError

NAMES = ("spabert", "geolm")


def require_model_name(model: object) -> None:
    """Refuse text that is no built-in name, no folder, and not of the form `owner/backbone`."""
    if isinstance(model, str | Path) and not (model in NAMES or Path(model).is_dir() or "/" in str(model)):
        raise InputError(
            f"There is no model {str(model)!r}; give {' or '.join(NAMES)}, a saved folder, or a backbone such as "
            "google-bert/bert-base-uncased."
        )
