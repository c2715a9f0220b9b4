"""Random language models small enough for tests, with a vocabulary of bytes and of the instructions' words."""

import functools
import tempfile

import numpy as np
import polars as pl
import tokenizers
import torch
import transformers

from citycast import flows
from citycast.flows.models.urbangpt.instructions import TASK
from citycast.flows.models.urbangpt.model import UrbanGPT
from tests.flows.made_up import counts

CHAT = "{% for m in messages %}<|user|>{{ m.content }}<|end|>{% endfor %}<|assistant|>"
AREAS = pl.DataFrame({"area": ["a", "b"], "description": ["Houses and schools.", "Bars."]})


@functools.cache
def _kept(kind):
    folder = tempfile.TemporaryDirectory(prefix="tiny-language-model-")
    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator([TASK, " Steps of 1 hour. Forecast from this for"], min_frequency=1, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer.from_str(pieces.to_str()))
    tokenizer.add_special_tokens({"eos_token": "<|end|>", "additional_special_tokens": ["<|user|>", "<|assistant|>"]})
    tokenizer.add_tokens(["<think>"])
    tokenizer.chat_template = CHAT if kind == "llama" else None
    tokenizer.save_pretrained(folder.name)
    sizes = {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes)
    config.initializer_range = 0.1
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder.name)
    return folder


def backbone(kind="llama"):
    return _kept(kind).name


def city(features=2):
    table = counts().with_columns(
        (pl.col("trips").shift(n, fill_value=0) // n).alias(f"f{n}") for n in range(1, features)
    )
    return flows.read(table, areas=AREAS, subject="taxi trips")


def crimes():
    table = counts(dict.fromkeys("ab", 1), days=100, every="1d")
    return flows.read(table.with_columns(trips=np.random.default_rng(0).poisson(np.repeat([0.1, 1.2], 100))))


def untrained(kind="llama", **options):
    """Its network's weights are random, so that everything in an instruction shows in the forecast."""
    model = UrbanGPT(
        backbone=backbone(kind), **{"bfloat16": False, "pretraining_steps": 0, "tuning_steps": 2} | options
    )
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.network.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(0, 0.1, generator=generator)
    model.is_ready = True
    return model
