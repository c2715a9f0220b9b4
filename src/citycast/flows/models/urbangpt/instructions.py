"""The instruction for a window, as tokens. Training, forecasting and `--show-prompt` all take it from here."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from citycast.flows.clock import Clock
from citycast.flows.models.urbangpt.windows import STEPS, Windows
from citycast.tables.durations import spelled

START, PATCH, END = -1, -2, -3
"""The added tokens lie outside the tokenizer's vocabulary, so no text can turn into one."""
ADDED_TOKENS = {START: "<ST_start>", PATCH: "<ST_patch>", END: "<ST_end>"}
MOST_DESCRIPTION_TOKENS, MOST_NAME_TOKENS = 64, 12
ANSWER = "The forecast"
TASK = (
    f"Study the last {STEPS} steps of an area, given as numbers and as spatio-temporal tokens, and predict the next "
    f'{STEPS}. Reply "{ANSWER}" and the forecast tokens.\nData:'
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PARTS_OF_DAY = ("night", "dawn", "morning", "midday", "afternoon", "evening", "late")
_PARTS_BEGIN = (4, 7, 11, 14, 17, 21)

Tokens = tuple[int, ...]


class Instruction(NamedTuple):
    """Its parts in order, from what never changes to what always does."""

    opening: Tokens
    place: Tokens
    numbers: Tokens
    request: Tokens
    """The history's block, which has a patch for each feature; the time; and the turn to the assistant."""
    answer: Tokens
    """A fixed sentence that ends in the forecast's block."""

    @property
    def features(self) -> int:
        return self.answer.count(PATCH)


class InstructionWriter:
    """Without `context`, an instruction says nothing of the subject, the area or the time."""

    def __init__(self, tokenizer: Any, *, context: bool) -> None:
        self.tokenizer, self.context = tokenizer, context
        self.reserved = set(tokenizer.added_tokens_decoder) - {tokenizer.unk_token_id}
        turn = f"{tokenizer.bos_token or ''}User: \0\nAssistant: "
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": "\0"}]
            turn = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        before, after = turn.split("\0")
        self.task, self.handover = self._ours(before + TASK), self._ours(after)
        self.sentence = self._ours(ANSWER)

    def write(self, windows: Windows) -> list[Instruction]:
        counts = windows.counts
        subject = (self.context and counts.subject) or "counts"
        opening = self.task + self._theirs(subject, MOST_NAME_TOKENS) + self._ours("\nArea:")
        labels = [self._theirs(counts.features[n], MOST_NAME_TOKENS) for n in windows.features]
        block = (START, *[PATCH] * len(labels), END)

        instructions = []
        for area, origin, history in zip(windows.areas, windows.origins, windows.history, strict=True):
            about = counts.areas["description"][int(area)] or counts.areas["name"][int(area)]
            place = self._theirs((self.context and about) or "unknown", MOST_DESCRIPTION_TOKENS) + self._ours("\n")
            numbers: Tokens = ()
            for label, values in zip(labels, history, strict=True):
                numbers += label + self._ours(": " + " ".join(map(_number, values.tolist())) + "\n")
            asking = _asking(counts.clock, int(origin)) if self.context else " Forecast this"
            request = block + self._ours(asking) + self.handover
            instructions.append(Instruction(opening, place, numbers, request, self.sentence + block))
        return instructions

    def spell(self, instruction: Instruction) -> str:
        runs = groupby((token for part in instruction for token in part), lambda token: token in ADDED_TOKENS)
        return "".join(
            "".join(ADDED_TOKENS[token] for token in run) if is_added else self.tokenizer.decode(list(run))
            for is_added, run in runs
        )

    def _ours(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def _theirs(self, text: str, most: int) -> Tokens:
        """A user's text, on one line. What looks like a chat or control token stays plain characters, or is dropped."""
        line = " " + " ".join(text[: 32 * most].replace("_", " ").split())
        tokens = self.tokenizer.encode(line, add_special_tokens=False, split_special_tokens=True)
        return tuple(token for token in tokens if token not in self.reserved)[:most]


def _number(value: float) -> str:
    return "?" if np.isnan(value) else f"{value:.0f}" if value >= 10 else f"{round(value, 2):.2g}"


def _asking(clock: Clock, origin: int) -> str:
    """The step and one moment fix the times of both history and forecast."""
    now = clock.time_of(origin)
    moment = _WEEKDAYS[now.weekday()]
    if clock.steps_a_day > 1:
        part = _PARTS_OF_DAY[int(np.searchsorted(_PARTS_BEGIN, now.hour, "right"))]
        minutes = f":{now.minute:02}" if now.minute else ""
        moment += f" {(now.hour - 1) % 12 + 1}{minutes} {'am' if now.hour < 12 else 'pm'} {part}"
    return f" Steps of {spelled(clock.step_minutes)}. Forecast from this {moment}"
