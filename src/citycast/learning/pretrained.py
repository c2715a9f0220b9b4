"""Pretrained language models from the Hugging Face hub or a folder, and the low-rank adapters that tune them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.extras import from_extra
from citycast.learning.backbones import first_line, folder_of, not_whole

LEAST_VOCABULARY = 0.9
"""The share of a model's embeddings that its tokenizer must know. Models pad them to a round number."""


def load_pretrained(backbone: str | Path, kind: str, **options: Any) -> tuple[Any, Any]:
    """The frozen model, as the transformers class `kind`, and its tokenizer. Nothing is unpickled or run."""
    transformers = from_extra("transformers", "text")
    folder = folder_of(backbone := str(backbone))
    try:
        with _quiet(transformers.logging), torch.random.fork_rng(devices=[]):
            model, loaded = getattr(transformers, kind).from_pretrained(
                folder, use_safetensors=True, output_loading_info=True, ignore_mismatched_sizes=True, **options
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise not_whole(backbone, folder, first_line(error)) from error
    # transformers draws the weights that it cannot load at random. Nothing of ours reads BERT's pooler.
    drawn = {*loaded["missing_keys"], *(key for key, *_ in loaded["mismatched_keys"])}
    if drawn := {key for key in drawn if not key.startswith("pooler.")}:
        raise not_whole(backbone, folder, f"it has no weights that fit {min(drawn)}")
    if len(tokenizer) < LEAST_VOCABULARY * (pieces := len(model.get_input_embeddings().weight)):
        raise not_whole(backbone, folder, f"its tokenizer knows only {len(tokenizer):,} of its {pieces:,} pieces")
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
