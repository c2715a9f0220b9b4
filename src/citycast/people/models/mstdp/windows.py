"""WeekWindows, each a week of one person and the day after it: for training, for validation, and to forecast from."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.learning.loop import Plan
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.vocabulary import Vocabulary
from citycast.people.slots.timelines import Timelines
from citycast.space.grid import NO_CELL

WEEK = 7
VALIDATION_WINDOWS = 1024
EPOCHS, FEWEST_STEPS = 20, 1000
SHORTEST_INTERVAL, LONGEST_INTERVAL = 30, 500
PATIENT_EPOCHS = 3


class WeekWindows(NamedTuple):
    person: Array
    day: Array
    """The day to predict."""
    weeks: Array
    """[window, 7, slot] tokens, oldest first. At least one day is not `ABSENT`."""
    targets: Array
    """[window, slot] tokens."""


@dataclass(frozen=True, eq=False)
class DayCorpus:
    """Whole days as tokens. The last seventh of the days validates, and gives the vocabulary nothing."""

    vocabulary: Vocabulary
    tokens: Array
    """[person, day, slot]."""
    training_days: int
    is_target: Array
    """bool [person, day]: a whole day with another in the week before it."""

    @classmethod
    def of(cls, timelines: Timelines) -> Self:
        whole = timelines.whole
        earlier = np.pad(whole.cumsum(1), ((0, 0), (WEEK + 1, 0)))
        is_target = whole & (earlier[:, WEEK:-1] > earlier[:, : timelines.days])
        if not is_target.any():
            raise InputError(
                "Nobody was seen on two days within a week, which leaves this model nothing to learn from; "
                "give more days, or use the default model."
            )
        training_days = timelines.days - max(round(timelines.days / WEEK), 1)
        if not (is_target[:, :training_days].any() and is_target[:, training_days:].any()):
            training_days = timelines.days
        training = timelines.before(training_days).cells
        vocabulary = Vocabulary.of(training, timelines.grid)
        tokens = np.concatenate([vocabulary.tokens(training), vocabulary.tokens(timelines.cells[:, training_days:])], 1)
        tokens[~whole] = ABSENT
        return cls(vocabulary, tokens, training_days, is_target)

    @property
    def training_tokens(self) -> Array:
        return self.tokens[:, : self.training_days]

    @property
    def fingerprint(self) -> str:
        digest = hashlib.blake2b(self.vocabulary.cells.tobytes(), digest_size=16)
        digest.update(self.tokens.data)
        return digest.hexdigest()

    def epoch_steps(self, windows: int) -> int:
        return -(-int(self.is_target[:, : self.training_days].sum()) // windows)

    def plan(self, windows: int, max_steps: int | None, **settings: Any) -> Plan:
        """For batches of `windows`. It validates about every epoch, but often enough to lose little to a kill."""
        epoch = self.epoch_steps(windows)
        interval = min(max(epoch, SHORTEST_INTERVAL), LONGEST_INTERVAL)
        return Plan(
            max_steps=max_steps or max(EPOCHS * epoch, FEWEST_STEPS),
            validate_every=interval,
            patience=max(Plan.patience, PATIENT_EPOCHS * epoch // interval),
            **settings,
        )

    def runs(self, days: int) -> Array:
        """[run, days] the training windows, as person * days in all + day, in runs of one person's successive ones.

        The windows of a run share most of their days, which are then encoded once.
        """
        person, day = np.nonzero(self.is_target[:, : self.training_days])
        return np.resize(person * self.tokens.shape[1] + day, (-(-len(day) // days), days))

    def batch(self, runs: Array, windows: int, generator: np.random.Generator) -> WeekWindows:
        chosen = generator.choice(len(runs), min(max(windows // runs.shape[1], 1), len(runs)), replace=False)
        return self.windows(*np.divmod(runs[chosen].reshape(-1), self.tokens.shape[1]))

    def validation(self, windows: int) -> list[WeekWindows]:
        """A fixed sample, in batches. With too few days to hold any out, it is of the training days."""
        first = self.training_days % self.tokens.shape[1]
        person, day = np.nonzero(self.is_target[:, first:])
        chosen = np.sort(np.random.default_rng(0).permutation(len(day))[:VALIDATION_WINDOWS])
        parts = np.array_split(chosen, -(-len(chosen) // windows))
        return [self.windows(person[part], day[part] + first) for part in parts]

    def windows(self, person: Array, day: Array) -> WeekWindows:
        return WeekWindows(person, day, _weeks_before(self.tokens, person, day), self.tokens[person, day])


def latest_weeks(past: Timelines) -> Array:
    """[person, 7, slot] cells to forecast from. A day that the data cuts short stays at its last cell.

    For someone unseen in the last week it is their latest week with a sighting, by whole weeks so that weekdays agree.
    """
    silent_days = np.flip(past.observed.any(2), 1).argmax(1)
    weeks = _weeks_before(past.cells, np.arange(len(past.people)), past.days - silent_days // WEEK * WEEK)
    partial = (weeks == NO_CELL).any(2) & (weeks != NO_CELL).any(2)
    days = weeks[partial]
    is_known = days != NO_CELL
    source = np.where(is_known, np.arange(past.slots), is_known.argmax(1)[:, None])
    weeks[partial] = np.take_along_axis(days, np.maximum.accumulate(source, 1), 1)
    return weeks


def _weeks_before(days: Array, person: Array, day: Array) -> Array:
    earlier = day[:, None] + np.arange(-WEEK, 0)
    weeks = days[person[:, None], np.maximum(earlier, 0)]
    weeks[earlier < 0] = ABSENT
    return np.asarray(weeks)
