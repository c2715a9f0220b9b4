"""Short sequences laid end to end in rows, so that next to no work goes into padding."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from citycast.arrays import Array

ROW_TOKENS = 16
"""Longer rows spend more on masked pairs of tokens, and shorter ones on starting many tiny matrix products."""


class Packing:
    """Tokens come and go as a flat list, sequence after sequence. In a row, each attends to its own sequence alone."""

    def __init__(self, is_token: Array, device: torch.device, *, causal: bool = False) -> None:
        """`is_token` is bool [sequence, position], with a token in every sequence. It may have gaps."""
        lengths = is_token.sum(1)
        capacity = max(int(lengths.max()), ROW_TOKENS)
        starts, rows = _starts(lengths, np.argsort(lengths, kind="stable"), capacity)
        sequence, position = np.nonzero(is_token)
        places = np.arange(len(sequence)) + (starts - (lengths.cumsum() - lengths))[sequence]
        owner = np.full((rows, capacity), -1)
        owner.flat[places] = sequence
        visible = owner[:, None, :, None] == owner[:, None, None, :]
        if causal:
            visible &= np.tri(capacity, dtype=bool)

        self.shape = (rows, capacity)
        self.sequence, self.position, self.places, self.starts, self.visible = (
            torch.from_numpy(np.ascontiguousarray(array)).to(device)
            for array in (sequence, position, places, starts, visible)
        )

    def rows(self, tokens: Tensor) -> Tensor:
        """[row * capacity, width], from [token, width]."""
        return tokens.new_zeros(self.shape[0] * self.shape[1], tokens.shape[1]).index_copy_(0, self.places, tokens)


@njit(cache=True)
def _starts(lengths: Array, by_length: Array, capacity: int) -> tuple[Array, int]:
    """Fill each row in turn with the longest sequences that still fit."""
    waiting = np.zeros(capacity + 1, np.int64)
    for length in lengths:
        waiting[length] += 1
    first = waiting.cumsum() - waiting
    starts, row, used = np.empty(len(lengths), np.int64), 0, 0
    for _ in range(len(lengths)):
        length = capacity - used
        while not waiting[length]:
            if length:
                length -= 1
            else:
                row, used, length = row + 1, 0, capacity
        waiting[length] -= 1
        starts[by_length[first[length] + waiting[length]]] = row * capacity + used
        used += length
    return starts, row + 1
