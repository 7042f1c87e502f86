"""Threads as lanes of NumPy arrays.

A value for a batch of blocks broadcasts to (blocks, threads in a block), and stays as small as it
can: `k` is a scalar, `threadIdx.x` one row, `blockIdx.x` one column. A mask is such a value too,
and always 2-D. What an inactive lane holds means nothing.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gemm.hardware import WARP

Value = Any
Mask = np.ndarray
Lane = tuple[int, int]  # a block's row in the batch, and a thread of that block

EVERY: Mask = np.ones((1, 1), bool)  # test for it with `is`
EVERY.flags.writeable = False


@dataclass(frozen=True)
class Launch:
    """A launch's sizes, with as many coordinates as the user gave."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    def block_at(self, number: Any) -> tuple[int, ...]:
        grid = self.grid  # which can be too large for `np.unravel_index` in a browser
        return tuple(int(number) // math.prod(grid[:axis]) % n for axis, n in enumerate(grid))

    def thread_at(self, number: Any) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(number, self.block, order="F")))


@dataclass(slots=True)
class ThreadGroup:
    """Threads that stand at the same place in the program, and their variables."""

    mask: Mask
    variables: dict[str, Any]
    steps: int = 0  # loop passes so far

    def part(self, mask: Mask) -> "ThreadGroup":
        return ThreadGroup(mask, dict(self.variables), self.steps)


class Batch:
    """The blocks that run together: a row for each of `numbers`, which ascend."""

    def __init__(self, launch: Launch, numbers: np.ndarray, backward: bool = False) -> None:
        # Large numbers are made from these, and in a browser NumPy's default integer is int32.
        self.launch, self.numbers, self.threads = launch, numbers.astype(np.int64), launch.threads
        self.blocks = blocks = len(numbers)
        self.shape = (blocks, self.threads)
        self.row = np.arange(blocks, dtype=np.int64)[:, None]
        self.thread = np.arange(self.threads, dtype=np.int64)[None, :]
        self.lane = self.thread % WARP
        self.phase = np.zeros((1, 1), np.int64)  # barriers that each block has passed
        self.diverged = np.zeros(blocks, bool)  # blocks that have split at a barrier
        self.backward = backward  # lanes take their turns at an atomic from last to first
        self.spun = False  # some thread has looped while it waited for another

    @cached_property
    def registers(self) -> dict[str, tuple[Value, ...]]:
        """The (x, y, z) of `threadIdx`, `blockIdx`, `blockDim` and `gridDim`; and `laneid`."""
        found: dict[str, tuple[Value, ...]] = {"laneid": (self.lane.astype(np.int32),)}
        for index, size, sizes, numbers in (
            ("threadIdx", "blockDim", self.launch.block, self.thread),
            ("blockIdx", "gridDim", self.launch.grid, self.numbers[self.row]),
        ):
            sizes = (*sizes, 1, 1)[:3]
            # Not `np.unravel_index`, which in NumPy 2.4 misreads a column of over 8,192 entries.
            axes = (numbers // math.prod(sizes[:axis]) % sizes[axis] for axis in range(3))
            found[index] = tuple(shrink(axis.astype(np.int32)) for axis in axes)
            found[size] = tuple(map(np.int32, sizes))
        return found

    def count(self, mask: Mask) -> int:
        lanes = self.blocks * self.threads
        return lanes if mask is EVERY else int(np.count_nonzero(mask)) * (lanes // mask.size)

    def spread(self, value: Value, rows: int | None = None) -> np.ndarray:
        """With an entry for every thread of the first `rows` blocks, or of all."""
        shape = (rows or self.blocks, self.threads)
        if value.size == shape[0] * shape[1]:
            return value.reshape(shape)
        return np.broadcast_to(value, shape)

    def pick(self, value: Value, mask: Mask, rows: int | None = None) -> np.ndarray:
        """The active lanes' entries, in order, as a 1-D array."""
        value = self.spread(value, rows)
        return value.ravel() if mask is EVERY else value[self.spread(mask, rows)]

    def place(self, entries: np.ndarray, mask: Mask) -> np.ndarray:
        """The inverse of `pick`."""
        if mask is EVERY:
            return entries.reshape(self.shape)
        value = np.zeros(self.shape, entries.dtype)
        value[self.spread(mask)] = entries
        return value

    def first_lane(self, mask: Mask) -> Lane:
        return divmod(int(self.spread(mask).argmax()), self.threads)

    def at(self, value: Value, lane: Lane) -> Any:
        return self.spread(np.asarray(value))[lane].item()

    def warps(self, value: Value, fill: Any) -> np.ndarray:
        """As (rows, warps, 32), with `fill` in the lanes that a short last warp lacks."""
        value = self.spread(value, rows_of(value))
        if missing := -self.threads % WARP:
            value = np.concatenate([value, np.full((len(value), missing), fill, value.dtype)], 1)
        return value.reshape(len(value), -1, WARP)

    def per_lane(self, per_warp: np.ndarray) -> np.ndarray:
        return per_warp.repeat(WARP, axis=1)[:, : self.threads]

    def ballot(self, mask: Mask) -> np.ndarray:
        """For each lane, a uint32 with a bit for each lane of its warp that is in `mask`."""
        bits = np.packbits(self.warps(mask, False), axis=-1, bitorder="little")
        return self.per_lane(np.ascontiguousarray(bits).view("<u4")[..., 0])


Passing = Callable[[Batch, ThreadGroup], None]  # called whenever a group goes round a loop


def point(coordinates: Sequence[int]) -> str:
    """A thread or a block: 3, or (3, 0)."""
    return str(coordinates[0] if len(coordinates) == 1 else tuple(coordinates))


def rows_of(*values: Value) -> int:
    """1 if these are the same in every block, else the number of blocks."""
    return max(len(value) if value.ndim else 1 for value in values)


def shrink(value: np.ndarray) -> Value:
    """An integer value in its smallest form."""
    if len(value) > 1 and (value == value[:1]).all():
        value = value[:1]
    return value[0, 0] if len(value) == 1 and (value == value[0, 0]).all() else value


def simplest(mask: Mask) -> Mask:
    if mask.all():
        return EVERY
    return mask[:1] if len(mask) > 1 and (mask == mask[:1]).all() else mask


def select(mask: Value, chosen: Value, other: Value) -> Value:
    """`np.where`, but scalars stay scalars."""
    if chosen.ndim == 0 and other.ndim == 0 and chosen.tobytes() == other.tobytes():
        return chosen
    return np.asarray(np.where(mask, chosen, other))[()]
