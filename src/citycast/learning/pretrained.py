"""Pretrained language models from the Hugging Face hub or a folder, and the low-rank adapters that tune them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.extras import from_extra
from citycast.messages import log

_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]


def load_pretrained(backbone: str | Path, kind: str, **options: Any) -> tuple[Any, Any]:
    """The frozen model, as the transformers class `kind`, and its tokenizer. Nothing is unpickled or run."""
    transformers = from_extra("transformers", "text")
    try:
        folder = _folder_of(str(backbone))
        with _quiet(transformers.logging), torch.random.fork_rng(devices=[]):
            model = getattr(transformers, kind).from_pretrained(folder, use_safetensors=True, **options)
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0][:200]
        raise InputError(
            f"The backbone {str(backbone)!r} cannot be loaded ({cause}); give the name of a Hugging Face model while "
            "online, or a folder with its safetensors weights."
        ) from error
    return model.requires_grad_(False).eval(), tokenizer


def add_adapters(model: Any, rank: int) -> None:
    """Give every linear layer but the output a trainable LoRA update, which starts at zero."""
    peft = from_extra("peft", "text")
    peft.inject_adapter_in_model(peft.LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear"), model)


@torch.no_grad()
def merge_adapters(model: Any, weights: Mapping[str, Array], prefix: str) -> None:
    """Add the updates that `add_adapters` trained to a plain model's own weights, where they cost nothing to run."""
    for key in (key for key in weights if key.startswith(prefix) and ".lora_A." in key):
        update = torch.tensor(weights[key.replace(".lora_A.", ".lora_B.")]) @ torch.tensor(weights[key])
        try:
            model.get_submodule(key.removeprefix(prefix).split(".lora_A.")[0]).weight += update
        except (AttributeError, RuntimeError) as error:
            raise InputError("The model's adapters do not fit its backbone; fit it again.") from error


def _folder_of(backbone: str) -> str:
    """A model that is already on this computer is used without asking the hub."""
    if Path(backbone).is_dir():
        return backbone
    hub = from_extra("huggingface_hub", "text")
    if isinstance(weights := hub.try_to_load_from_cache(backbone, "model.safetensors"), str) and isinstance(
        hub.try_to_load_from_cache(backbone, "tokenizer_config.json"), str
    ):
        return str(Path(weights).parent)
    log.warning("Downloading the pretrained model %s from Hugging Face, once. None of your data is sent.", backbone)
    return str(hub.snapshot_download(backbone, allow_patterns=_FILES, ignore_patterns=["*/*"]))


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """transformers draws a progress bar, and lists the heads of a checkpoint that we leave unused on purpose."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
