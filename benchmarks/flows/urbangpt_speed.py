"""UrbanGPT's one batched pass, beside generating each area's answer with the same backbone and weights.

    python -m benchmarks.flows.urbangpt_speed SET

SET is a folder with counts.parquet and areas.csv. Times are processor time, so run it on one thread.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
import transformers

from citycast import flows
from citycast.flows.models.urbangpt.instructions import PATCH
from citycast.flows.models.urbangpt.model import UrbanGPT
from citycast.flows.models.urbangpt.network import States
from citycast.flows.models.urbangpt.windows import STEPS, Windows, feature_groups, log_counts
from citycast.report.text import aligned

AREAS = 8


@torch.no_grad()
def generated(model, windows):
    """As the original: each area's whole instruction is read, and its answer is decoded a token at a time, with logits
    over the vocabulary. Decoding is held to the fixed sentence. Gives the head's outputs, and the share of the tokens
    that free decoding would have chosen too."""
    network, outputs, agreed = model.network, [], []
    encoded = model.encoder(windows.series().channels).unflatten(0, (len(windows.areas), -1))
    for instruction, vectors in zip(model.writer.write(windows), encoded, strict=True):
        cache = transformers.DynamicCache()

        def read(embeddings, cache=cache):
            with network.precision():
                found = network.language.base_model(inputs_embeds=embeddings[None], cache=cache, use_cache=True)
            return found.last_hidden_state[0].float()

        text = torch.tensor([instruction.opening + instruction.place + instruction.numbers])
        network.backbone.model.base_model(text, cache=cache, use_cache=True)
        request, patches = network.embed(torch.tensor(instruction.request)), slice(1, 1 + len(vectors))
        request[patches] = network.patches(vectors)
        hidden = read(request)
        history, answer = hidden[patches], []
        for token in instruction.answer:
            logits = network.logits(hidden[-1])
            agreed.append(logits.argmax() == token % len(logits))
            hidden = read(network.embed(torch.tensor([token])))
            answer += [hidden] * (token == PATCH)
        outputs.append(network.head(States(history, torch.cat(answer))))
    return torch.cat(outputs), np.mean(agreed)


def main(folder):
    counts = flows.read(folder / "counts.parquet", areas=folder / "areas.csv")
    areas = np.arange(min(AREAS, len(counts.areas)))
    earlier, windows = (
        Windows.cut(counts, areas, feature_groups(counts)[0], np.full(len(areas), counts.steps - back))
        for back in (2 * STEPS, STEPS)
    )
    found = []

    def timed(label, run):
        began = time.process_time()
        outputs = run()
        found.append((label, len(areas) / (time.process_time() - began), log_counts(outputs, windows.series().scale)))

    for precision in ("float32", "bfloat16"):
        model = UrbanGPT(bfloat16=precision == "bfloat16")
        model.outputs(earlier, earlier.series())
        timed(f"generating, {precision}", lambda model=model: generated(model, windows)[0])
        timed(f"one pass, {precision}", lambda model=model: model.outputs(windows, windows.series()))
    model.network.backbone.kept.clear()
    timed("one pass, bfloat16, no prefix kept yet", lambda: model.outputs(windows, windows.series()))

    _, slowest, plain = found[0]
    lines = [
        [
            label,
            f"{rate:.2f}",
            f"{rate / slowest:.1f}",
            f"{(logs.exp() - plain.exp()).abs().sum() / plain.exp().sum():.4%}",
        ]
        for label, rate, logs in found
    ]
    print(aligned([["form", "areas a second", "over the first", "mean difference from the first"], *lines]))
    few = Windows.cut(counts, areas[:4], windows.features, windows.origins[:4])
    print(f"Free decoding would choose {generated(model, few)[1]:.0%} of the answer's tokens.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
