"""The network: the hierarchical encoders, the two decoders and the loss (equations 5 to 11)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from citycast.arrays import Array
from citycast.people.models.mstdp.chains import ABSENT, Chains, decouple, distinct_rows, slot_by_slot
from citycast.people.models.mstdp.embedder import GraphEmbedder, WordEmbedder
from citycast.people.models.mstdp.graph import HOURS, Graph
from citycast.people.models.mstdp.packing import Packing
from citycast.people.models.mstdp.settings import Settings
from citycast.people.models.mstdp.transformers import Decoder, Decoding, Encoder, Summariser, look_up
from citycast.people.models.mstdp.windows import WEEK


class Encoded(NamedTuple):
    """A vector of each kind for each day, or for each week."""

    location: Tensor
    duration: Tensor
    """Of width 0 under ablation D."""


class Network(nn.Module):
    def __init__(self, settings: Settings, graph: Graph) -> None:
        super().__init__()
        self.settings = settings
        cells, self.slots = graph.cells.population.shape
        self.end, self.start = cells, cells + 1
        self.is_decoupled, self.is_weekly = settings.ablation != "d", settings.ablation != "h"
        embedding, wide, narrow = settings.location_embedding, settings.location_width, settings.duration_width
        shape = (settings.heads, settings.layers, settings.dropout)

        self.embedder = (
            WordEmbedder(cells, embedding)
            if settings.ablation == "g"
            else GraphEmbedder(graph, embedding, settings.layers)
        )
        self.end_and_start = nn.Parameter(torch.randn(2, embedding))
        self.widen = nn.Sequential(_resize(embedding, wide), nn.LayerNorm(wide))
        self.daily_locations = Summariser(wide, *shape, self.slots)
        self.spatial_decoder = Decoder(wide, *shape, self.slots + 1)
        self.popularity = nn.Parameter(torch.zeros(cells + 1))
        if self.is_weekly:
            self.weekly_locations = Summariser(wide, *shape, WEEK)
        if self.is_decoupled:
            self.duration_words = DurationWords(settings, self.slots)
            self.daily_durations = Summariser(narrow, *shape, self.slots)
            self.join = nn.Linear(narrow + wide, narrow)
            if self.is_weekly:
                self.weekly_durations = Summariser(narrow, *shape, WEEK)
            self.temporal_decoder = (BlindDecoder if settings.ablation == "ld" else TemporalDecoder)(
                settings, self.slots
            )

    def places(self) -> Tensor:
        """Equation 4 for every cell, then the end and start tokens, at the width of the location Transformers."""
        # Sums over a node's many edges lose too much in bfloat16.
        with torch.autocast(self.popularity.device.type, enabled=False):
            table: Tensor = self.widen(torch.cat([self.embedder(), self.end_and_start]))
        return table

    def chains(self, days: Array) -> Chains:
        return decouple(days) if self.is_decoupled else slot_by_slot(days)

    def encode_days(self, places: Tensor, days: Array) -> tuple[Encoded, Array]:
        """Equations 5 and 6, once for each distinct chain in the [..., slot] tokens.

        The array says where each day is among the vectors, or `ABSENT` for a missing one.
        """
        is_seen = days[..., 0] != ABSENT
        numbers = np.full(is_seen.shape, ABSENT)
        distinct, numbers[is_seen] = distinct_rows(days[is_seen])
        chains = self.chains(distinct)
        locations, position = distinct_rows(chains.locations)
        location = look_up(self.daily_locations(places, locations), position)
        if not self.is_decoupled:
            return Encoded(location, location[:, :0]), numbers
        durations, position = distinct_rows(chains.durations)
        duration = look_up(self.daily_durations(self.duration_words(), durations), position)
        return Encoded(location, self.join(torch.cat([duration, location], 1))), numbers

    def encode_weeks(self, days: Encoded, weeks: Array) -> Encoded:
        """Equations 7 and 8, for [window, 7] positions in `days`."""
        if not self.is_weekly:
            latest = weeks[np.arange(len(weeks)), WEEK - 1 - (weeks[:, ::-1] != ABSENT).argmax(1)]
            return Encoded(look_up(days.location, latest), look_up(days.duration, latest))
        location = self.weekly_locations(days.location, weeks)
        return Encoded(location, self.weekly_durations(days.duration, weeks) if self.is_decoupled else location[:, :0])

    def logits(self, places: Tensor, decoded: Tensor, previous: Array) -> Tensor:
        """Over the cells and the end token. No cell follows itself, no chain is empty, and ablation D's never ends."""
        logits = functional.linear(decoded * decoded.shape[1] ** -0.5, places[: self.start], self.popularity).float()
        banned = np.where((previous == self.start) | (not self.is_decoupled), self.end, previous)
        return logits.scatter_(1, torch.as_tensor(banned[:, None], device=logits.device), -torch.inf)

    def loss(self, places: Tensor, weeks: Array, targets: Array) -> Tensor:
        """Equation 11 with teacher forcing, for [window, 7, slot] and [window, slot] tokens."""
        history = self.encode_weeks(*self.encode_days(places, weeks))
        locations, durations = self.chains(targets)
        fed, wanted = self.shifted(locations)
        is_token = fed != ABSENT
        logits = self.logits(places, self.spatial_decoder(places, fed, history.location), fed[is_token])
        loss = functional.cross_entropy(logits, torch.as_tensor(wanted[is_token], device=logits.device))
        if not self.is_decoupled:
            return loss
        guessed = self.temporal_decoder(places, self.duration_words(), Chains(locations, durations), history.duration)
        true, hours = guessed.new_tensor(durations[durations != ABSENT]), HOURS / self.slots
        return loss + self.settings.duration_weight * functional.huber_loss(guessed * hours, true * hours)

    def shifted(self, locations: Array) -> tuple[Array, Array]:
        """What the spatial decoder is fed, from the start token on, and what it should answer, up to the end token."""
        fed = np.pad(locations, ((0, 0), (1, 0)), constant_values=self.start)
        if not self.is_decoupled:
            return fed[:, :-1], locations
        wanted = np.pad(locations, ((0, 0), (0, 1)), constant_values=ABSENT)
        return fed, np.where((wanted == ABSENT) & (fed != ABSENT), self.end, wanted)


class DurationWords(nn.Module):
    """A vector for each duration in slots. That of 0 is ablation LD's start token."""

    def __init__(self, settings: Settings, slots: int) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.randn(slots + 1, settings.duration_embedding))
        self.resize = _resize(settings.duration_embedding, settings.duration_width)

    def forward(self) -> Tensor:
        table: Tensor = self.resize(self.words)
        return table


class TemporalDecoder(nn.Module):
    """Equation 10. Each stay has one slot, and a softmax over the chain shares out the rest of the day."""

    def __init__(self, settings: Settings, slots: int) -> None:
        super().__init__()
        self.slots, width = slots, settings.duration_width
        self.narrow = nn.Sequential(nn.Linear(settings.location_width, width), nn.ReLU(), nn.Linear(width, width))
        self.join = nn.Linear(2 * width, width)
        self.encoder = Encoder(width, settings.heads, settings.layers, settings.dropout, slots)
        self.head = nn.Linear(width, 1, bias=False)

    def forward(self, places: Tensor, words: Tensor, chains: Chains, history: Tensor) -> Tensor:
        """The slots of every stay, as a flat list. The true durations play no part."""
        return self.generate(places, words, chains.locations, history)

    def generate(self, places: Tensor, words: Tensor, locations: Array, history: Tensor) -> Tensor:
        is_stay = locations != ABSENT
        packing = Packing(is_stay, places.device)
        stays = self.narrow(look_up(places, locations[is_stay]))
        tokens = self.join(torch.cat([stays, history.index_select(0, packing.sequence)], 1))
        scores = self.head(self.encoder(tokens, packing, packing.places))[:, 0].float()
        stay = (packing.sequence, packing.position)
        shares = scores.new_full(is_stay.shape, -torch.inf).index_put(stay, scores).softmax(1)
        durations: Tensor = (1 + shares * scores.new_tensor(self.slots - is_stay.sum(1, keepdims=True)))[stay]
        return durations


class BlindDecoder(nn.Module):
    """Ablation LD: each duration follows from the earlier ones. The location chain says only when to stop."""

    def __init__(self, settings: Settings, slots: int) -> None:
        super().__init__()
        self.slots = slots
        self.decoder = Decoder(settings.duration_width, settings.heads, settings.layers, settings.dropout, slots)
        self.head = nn.Linear(settings.duration_width, 1)

    def forward(self, places: Tensor, words: Tensor, chains: Chains, history: Tensor) -> Tensor:
        earlier = np.pad(chains.durations[:, :-1], ((0, 0), (1, 0)))
        return self.durations(self.decoder(words, np.where(chains.durations == ABSENT, ABSENT, earlier), history))

    def generate(self, places: Tensor, words: Tensor, locations: Array, history: Tensor) -> Tensor:
        is_stay = torch.as_tensor(locations != ABSENT, device=words.device)
        durations, decoding = words.new_zeros(locations.shape), Decoding(self.decoder, history)
        previous = torch.zeros(len(locations), dtype=torch.int64, device=words.device)
        for position in range(locations.shape[1]):
            durations[:, position] = self.durations(decoding.step(words[previous]))
            previous = durations[:, position].round().long()
        return durations[is_stay]

    def durations(self, decoded: Tensor) -> Tensor:
        durations: Tensor = 1 + (self.slots - 1) * self.head(decoded)[..., 0].float().sigmoid()
        return durations


def _resize(width: int, new_width: int) -> nn.Module:
    return nn.Identity() if width == new_width else nn.Linear(width, new_width, bias=False)
