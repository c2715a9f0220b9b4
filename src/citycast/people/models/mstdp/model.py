"""MSTDP as a model of people: fitting, forecasting, saving."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from citycast.arrays import Array
from citycast.errors import InputError
from citycast.learning.device import best_device, one_core, same_first_weights
from citycast.learning.folders import SavedModel
from citycast.learning.loop import Outcome, train
from citycast.learning.weights import load_weights, weights_of
from citycast.messages import counted, log
from citycast.people.models.amenities import Amenities
from citycast.people.models.mstdp.graph import Graph
from citycast.people.models.mstdp.network import Network
from citycast.people.models.mstdp.rollout import Rollout
from citycast.people.models.mstdp.settings import Settings, chosen_settings
from citycast.people.models.mstdp.vocabulary import Vocabulary
from citycast.people.models.mstdp.windows import DayCorpus
from citycast.people.slots.timelines import Timelines
from citycast.space.grid import Grid
from citycast.space.zones import OUTSIDE_KEY, ZoneChoice, zones_from
from citycast.tables.sources import Source

RUN_DAYS = 4
MANY_CELLS = 1000
"""From here the graph and the logits are worth sharing among cores, even in a narrow network."""


@dataclass(frozen=True, eq=False)
class Fitted:
    settings: Settings
    vocabulary: Vocabulary
    graph: Graph
    network: Network
    places: torch.Tensor
    """The graph's embeddings, computed once for all forecasts."""

    @classmethod
    def of(cls, settings: Settings, vocabulary: Vocabulary, graph: Graph, network: Network) -> Self:
        with torch.no_grad():
            return cls(settings, vocabulary, graph, network, network.places())

    @classmethod
    def from_weights(
        cls, settings: Settings, vocabulary: Vocabulary, graph: Graph, weights: Mapping[str, Array]
    ) -> Self:
        network = _new_network(settings, graph)
        load_weights(network, weights)
        return cls.of(settings, vocabulary, graph, network)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets plain arrays, and puts them on a device of its own."""
        return self.from_weights, (self.settings, self.vocabulary, self.graph, weights_of(self.network))


class Mstdp:
    """The paper's model. It knows the cells of the records it was fitted on, and no person."""

    def __init__(
        self,
        *,
        preset: str | Settings = "small",
        ablation: str | None = None,
        heads: int | None = None,
        duration_weight: float | None = None,
        zones: ZoneChoice = None,
        places: Source = None,
        learning_rate: float | None = None,
        max_steps: int | None = None,
        draws: int | None = None,
        seed: int | None = None,
        checkpoint: str | Path | None = None,
    ) -> None:
        """`preset` is `small` or `paper`, and gives every setting left at None. `duration_weight` is the paper's λ.

        `zones` are polygons for the administrative areas, in place of blocks of 7 x 7 cells. `draws` samples stand
        behind each probability. Training keeps its state in the file `checkpoint`, and resumes from it.
        `places`, from `places.describe` on the same cells, joins the first features of the graph's cells.
        """
        self.settings = chosen_settings(
            preset,
            ablation,
            heads=heads,
            duration_weight=duration_weight,
            learning_rate=learning_rate,
            max_steps=max_steps,
            draws=draws,
            seed=seed,
        )
        if places is not None and self.settings.ablation == "g":
            raise InputError("mstdp-g has no graph for places to join; leave them out, or choose mstdp.")
        self._zones, self._places = zones, places
        self._checkpoint = None if checkpoint is None else Path(str(checkpoint))
        if self._checkpoint and self._checkpoint.is_dir():
            raise InputError(f"checkpoint is the folder {checkpoint}; name a file, such as run.checkpoint.")
        self._fitted: Fitted | None = None
        self.outcome: Outcome | None = None
        """Steps, seconds, validation losses, and whether training converged."""

    def __repr__(self) -> str:
        state = f"fitted on {counted(len(self._fitted.vocabulary.cells), 'cell')}" if self._fitted else "not fitted"
        return f"Mstdp({self.name}, {state})"

    @property
    def name(self) -> str:
        return f"mstdp-{self.settings.ablation}" if self.settings.ablation else "mstdp"

    @property
    def fitted(self) -> Fitted:
        if self._fitted is None:
            raise InputError("This MSTDP is not fitted; call people.fit(timelines, model=...) first.")
        return self._fitted

    def fit(self, timelines: Timelines, max_minutes: float | None) -> None:
        settings, corpus = self.settings, DayCorpus.of(timelines)
        graph = Graph.of(corpus.training_tokens, corpus.vocabulary, self._zone_keys(corpus.vocabulary))
        if amenities := Amenities.read(self._places, timelines):
            graph = graph._replace(amenities=amenities.of(corpus.vocabulary.cells))
        extras = [] if graph.amenities is None else [graph.amenities.sum(0).tolist()]
        network = _new_network(settings, graph)
        runs, held_out = corpus.runs(RUN_DAYS), corpus.validation(2 * settings.batch_windows)

        def batch_loss(generator: np.random.Generator) -> torch.Tensor:
            batch = corpus.batch(runs, settings.batch_windows, generator)
            return network.loss(network.places(), batch.weeks, batch.targets)

        def validation_loss() -> float:
            places = network.places()
            return float(np.mean([network.loss(places, batch.weeks, batch.targets).item() for batch in held_out]))

        plan = corpus.plan(
            settings.batch_windows,
            settings.max_steps,
            max_minutes=max_minutes,
            learning_rate=settings.learning_rate,
            seed=settings.seed,
            bfloat16=settings.is_wide,
            checkpoint=self._checkpoint,
            fingerprint=json.dumps([corpus.fingerprint, graph.area_of.tolist(), asdict(settings), *extras]),
        )
        with nullcontext() if settings.is_wide or len(corpus.vocabulary) >= MANY_CELLS else one_core():
            self.outcome = train(network, batch_loss, validation_loss, plan)
        self._fitted = Fitted.of(settings, corpus.vocabulary, graph, network)
        ending = "converged" if self.outcome.converged else "reached its limit"
        epochs = self.outcome.steps / corpus.epoch_steps(settings.batch_windows)
        log.info("%s %s after %d steps (%.1f epochs)", self.name, ending, self.outcome.steps, epochs)

    def predict(self, past: Timelines, days: int) -> Rollout:
        fitted = self.fitted
        fitted_on, given = _layout(fitted.vocabulary.grid, fitted.network.slots), _layout(past.grid, past.slots)
        if (fitted.vocabulary.grid, fitted.network.slots) != (past.grid, past.slots):
            raise InputError(f"The model was fitted on {fitted_on}, but these timelines have {given}; make them alike.")
        return Rollout(fitted.network, fitted.places, fitted.vocabulary, past, days)

    def save(self, folder: str | Path) -> None:
        """The folder holds visited cells and the flows between them, so it is as private as the records."""
        fitted = self.fitted
        settings = {
            "network": asdict(self.settings),
            "grid": {"cell_m": float(fitted.vocabulary.grid.cell_m), "geographic": fitted.vocabulary.grid.geographic},
            "training": asdict(self.outcome or Outcome()),
        }
        arrays = {"cells": fitted.vocabulary.cells, **fitted.graph.to_arrays(), **weights_of(fitted.network)}
        SavedModel("people", self.name, settings, arrays).write(folder)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        try:
            model = cls(preset=Settings(**saved.settings["network"]))
            model.outcome = Outcome(**saved.settings["training"])
            vocabulary = Vocabulary(saved.arrays["cells"], Grid(**saved.settings["grid"]))
            graph = Graph.from_arrays(saved.arrays)
        except (KeyError, TypeError) as error:
            raise InputError(f"The saved MSTDP is not whole ({error}); save or copy it again.") from error
        model._fitted = Fitted.from_weights(model.settings, vocabulary, graph, saved.arrays)
        return model

    def _zone_keys(self, vocabulary: Vocabulary) -> Array | None:
        if self._zones is None:
            return None
        zones = zones_from(self._zones, geographic=vocabulary.grid.geographic)
        keys = zones.keys_at(*vocabulary.grid.centres(vocabulary.cells))
        if (keys == OUTSIDE_KEY).all():
            raise InputError(f"None of the visited cells lies in the zones ({zones.label}); give those of this city.")
        return keys


def _new_network(settings: Settings, graph: Graph) -> Network:
    with same_first_weights(settings.seed):
        return Network(settings, graph).to(best_device())


def _layout(grid: Grid, slots: int) -> str:
    return f"{grid.cell_m:g} m cells of {'lat/lon' if grid.geographic else 'x/y'} and {1440 // slots}-minute slots"
