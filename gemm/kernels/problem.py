"""All that a choice of kernel depends on: a product's sizes and type, and the card."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gemm.backend import ON_GPU, cuda

HALF, SINGLE, DOUBLE = (np.dtype(name) for name in ("float16", "float32", "float64"))


class Card(NamedTuple):
    capability: tuple[int, int]
    multiprocessors: int


# The tracer runs everything that an Ampere card does.
NO_CARD = Card((8, 0), 108)


@cache
def _card(gpu: int) -> Card:
    device = cuda.get_current_device()
    return Card(tuple(device.compute_capability), device.MULTIPROCESSOR_COUNT)


def current_card() -> Card:
    if not ON_GPU:
        return NO_CARD
    from gemm.backend.launch import current_gpu

    return _card(current_gpu())


class Problem(NamedTuple):
    """An (m, k) by (k, n) product. `aligned`: rows start and end on 16-byte boundaries."""

    m: int
    k: int
    n: int
    dtype: np.dtype
    aligned: bool
    card: Card

    def tiles(self, rows: int, cols: int) -> tuple[int, int]:
        """The grid that covers C with tiles of this size."""
        return -(-self.n // cols), -(-self.m // rows)

    def busiest_sm(self, rows: int, cols: int) -> int:
        """How many elements of C, padding included, fall to the SM that gets the most tiles."""
        across, down = self.tiles(rows, cols)
        return -(-across * down // self.card.multiprocessors) * rows * cols
