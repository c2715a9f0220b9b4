"""A random BERT small enough for tests, with a vocabulary of letters and a few words."""

import functools
import string
import tempfile

import numpy as np
import torch

from citycast.places.encoder.model import Model, resolve

WORDS = "the in of is a and to from we went lives near town city school cafe bank park street hospital"
VOCABULARY = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *string.ascii_letters,
    *string.digits,
    *string.punctuation,
    *(f"##{letter}" for letter in string.ascii_letters + string.digits),
    *(word for word in WORDS.split() + WORDS.title().split() if len(word) > 1),
]


@functools.cache
def _kept(kind):
    import transformers

    folder = tempfile.TemporaryDirectory(prefix="tiny-backbone-")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(VOCABULARY), pad_token_id=0, **sizes)
    config.initializer_range = 0.1
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder.name)
    vocabulary = {piece: number for number, piece in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder.name)
    return folder


def backbone(kind="bert"):
    """The folder, which `model=` and `--model` take."""
    return _kept(kind).name


@functools.cache
def model():
    return Model.untrained(backbone())


@functools.cache
def text_model():
    """The shipped ranker, with a tagger that finds nothing: for given spans, and for a plain table's own names."""
    shipped = resolve("geolm")
    silent = {"weight": np.zeros((3, 32), np.float32), "bias": np.array([9, 0, 0], np.float32)}
    untrained = Model.untrained(backbone(), name="geolm").with_part("tags", silent, tagger_backbone=backbone())
    return untrained.with_part("ranker", shipped.part("ranker"), cosine_weight=0.1)
