"""What the baselines share: MSTDP's own windows and vocabulary, the training loop, saving, and one rollout."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from citycast import InputError
from citycast.learning.device import best_device
from citycast.learning.folders import SavedModel
from citycast.learning.loop import Outcome, train
from citycast.learning.weights import load_weights, weights_of
from citycast.people.models.mstdp.chains import ABSENT
from citycast.people.models.mstdp.rollout import choose
from citycast.people.models.mstdp.vocabulary import Vocabulary
from citycast.people.models.mstdp.windows import WEEK, DayCorpus, latest_weeks
from citycast.rng import day_keys
from citycast.space.grid import Grid

BATCH_WINDOWS = 32
PEOPLE_AT_ONCE = 256


class Context(NamedTuple):
    """What is known on the eve of a day, as tensors."""

    weeks: torch.Tensor
    """[window, 7, slot] tokens, `ABSENT` on missing days."""
    weekday: torch.Tensor
    user: torch.Tensor
    """0 for someone who was not in the training days."""

    def latest_days(self, count):
        """[window, count, slot] the latest days that are not missing. With too few, the oldest is repeated."""
        seen = self.weeks[:, :, 0] != ABSENT
        rank = (seen.sum(1, keepdim=True) - torch.arange(count, device=seen.device).flip(0)).clamp(min=1)
        day = torch.searchsorted(seen.cumsum(1), rank)
        return self.weeks[torch.arange(len(seen), device=seen.device)[:, None], day]


class SlotNetwork(torch.nn.Module):
    """A network that gives a day one slot at a time."""

    def table(self):
        """[cell, width] embeddings; a forecast computes them once."""
        raise NotImplementedError

    def unroll(self, table, context):
        """A generator that yields a slot's logits, and is sent that slot's tokens."""
        raise NotImplementedError

    def forced(self, table, context, targets):
        """[window, slot, cell] logits, each given the true slots before it."""
        steps = self.unroll(table, context)
        return torch.stack([next(steps), *(steps.send(token) for token in targets.T[:-1])], 1)

    def cross_entropy(self, table, context, targets):
        return functional.cross_entropy(self.forced(table, context, targets).flatten(0, 1), targets.flatten())

    def loss(self, context, targets):
        return self.cross_entropy(self.table(), context, targets)


class Baseline:
    """A subclass names its network, which is built from `facts(corpus)` and the options."""

    name: str
    network_class: type[SlotNetwork]
    published: Mapping
    """The options that come nearest to the original's size."""

    def __init__(self, *, learning_rate=6e-3, max_steps=None, **sizes):
        self.learning_rate, self.max_steps, self.sizes = learning_rate, max_steps, sizes

    def facts(self, corpus):
        """Arrays about the training days that the network needs besides its weights."""
        return {}

    def fit(self, timelines, max_minutes):
        corpus = DayCorpus.of(timelines)
        self.vocabulary, self.slots = corpus.vocabulary, timelines.slots
        self.users = np.unique(timelines.keys[corpus.is_target[:, : corpus.training_days].any(1)])
        self._build(self.facts(corpus))
        user, weekdays = self.user_numbers(timelines), timelines.weekdays()
        runs, held_out = corpus.runs(1), corpus.validation(PEOPLE_AT_ONCE)

        def tensors(windows):
            context = self.context(windows.weeks, weekdays[windows.day], user[windows.person])
            return context, context.weeks.new_tensor(windows.targets)

        def validation_loss():
            table = self.network.table()
            return np.mean([self.network.cross_entropy(table, *tensors(windows)).item() for windows in held_out])

        plan = corpus.plan(BATCH_WINDOWS, self.max_steps, max_minutes=max_minutes, learning_rate=self.learning_rate)
        self.outcome = train(
            self.network,
            lambda generator: self.network.loss(*tensors(corpus.batch(runs, BATCH_WINDOWS, generator))),
            validation_loss,
            plan,
        )

    def predict(self, past, days):
        if (past.grid, past.slots) != (self.vocabulary.grid, self.slots):
            raise InputError(f"{self.name} was fitted on {self.vocabulary.grid} with {self.slots} slots; use the same.")
        return SlotRollout(self, past, days)

    def user_numbers(self, timelines):
        return np.where(np.isin(timelines.keys, self.users), np.searchsorted(self.users, timelines.keys) + 1, 0)

    def context(self, *arrays):
        return Context(*(torch.tensor(array, dtype=torch.int64, device=best_device()) for array in arrays))

    def save(self, folder):
        settings = {
            "sizes": self.sizes,
            "grid": asdict(self.vocabulary.grid),
            "slots": self.slots,
            "facts": list(self._facts),
            "training": asdict(self.outcome),
        }
        arrays = {"known_cells": self.vocabulary.cells, "known_users": self.users, **self._facts}
        SavedModel("people", self.name, settings, arrays | weights_of(self.network)).write(folder)

    @classmethod
    def load(cls, folder):
        saved = SavedModel.read(folder, "people")
        model = cls(**saved.settings["sizes"])
        model.vocabulary = Vocabulary(saved.arrays["known_cells"], Grid(**saved.settings["grid"]))
        model.users, model.slots = saved.arrays["known_users"], saved.settings["slots"]
        model.outcome = Outcome(**saved.settings["training"])
        model._build({name: saved.arrays[name] for name in saved.settings["facts"]})
        load_weights(model.network, saved.arrays)
        return model

    def _build(self, facts):
        self._facts = facts
        with torch.random.fork_rng():
            torch.manual_seed(0)
            counts = {"cells": len(self.vocabulary), "users": len(self.users) + 1, "slots": self.slots}
            self.network = self.network_class(**counts, **facts, **self.sizes).to(best_device())


class SlotRollout:
    """The paper's protocol: predict a slot, append it, repeat. `probability` is given the guesses before it."""

    def __init__(self, model, past, days):
        self.model, self.past, self.days = model, past, days
        cells = latest_weeks(past)
        self.weeks = model.vocabulary.tokens(cells)
        self.read = model.vocabulary.reader(cells, self.weeks)

    def best(self):
        return self._run(None)

    def sample(self, seed):
        return self._run(day_keys(self.past.keys, seed, self.past.date_of(self.past.days).toordinal(), self.days))[0]

    @torch.inference_mode()
    def _run(self, keys):
        network, weekdays = self.model.network, self.past.weekdays(self.days)[self.past.days :]
        table, users = network.table(), self.model.user_numbers(self.past)
        tokens = np.pad(self.weeks, ((0, 0), (0, self.days), (0, 0)))
        probability = np.empty((len(tokens), self.days, self.past.slots), np.float32)
        for first in range(0, len(tokens), PEOPLE_AT_ONCE):
            people = slice(first, first + PEOPLE_AT_ONCE)
            for day in range(self.days):
                weekday = np.full_like(users[people], weekdays[day])
                context = self.model.context(tokens[people, day : day + WEEK], weekday, users[people])
                steps, chosen = network.unroll(table, context), None
                for slot in range(self.past.slots):
                    logits = steps.send(chosen)
                    tokens[people, WEEK + day, slot] = choose(logits, None if keys is None else keys[people, day], slot)
                    chosen = context.weeks.new_tensor(tokens[people, WEEK + day, slot])
                    probability[people, day, slot] = logits.softmax(1).gather(1, chosen[:, None])[:, 0].cpu().numpy()
        return self.read(tokens[:, WEEK:]), probability
