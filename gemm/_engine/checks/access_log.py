"""Every access that one line has made, for a check that must not go by a sample of them."""

from collections.abc import Iterator

import numpy as np

from gemm._engine.run.capacity import MAX_THREADS

AT_ONCE = 2**20  # accesses, or pairs of them


def spans(starts: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The members of these ranges, some ranges at a time: each one's range, and its value."""
    before = lengths.cumsum(dtype=np.int64) - lengths
    for part in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(before // AT_ONCE)) + 1):
        if len(which := part.repeat(lengths[part])):
            yield which, starts[which] + np.arange(len(which)) + before[part[0]] - before[which]


class AccessLog:
    """A column for each run of neighbouring threads that used one cell at once.

    Its rows are the cell, the first thread's time and the run's length. Then come a lock or a flag
    that is known to have heard of the whole run, and since when, or else zeros.
    """

    def __init__(self) -> None:
        self._parts, self._size, self._limit = [np.zeros((5, 0), np.int64)], 0, AT_ONCE

    def add(self, cells: np.ndarray, times: np.ndarray) -> None:
        order = slice(None, None, -1 if times[0] > times[-1] else 1)
        cells, times = cells[order], times[order]
        follows = (cells[1:] == cells[:-1]) & (times[1:] == times[:-1] + 1)
        starts = np.flatnonzero(np.append(True, ~follows))
        part = np.zeros((5, len(starts)), np.int64)
        part[:3] = cells[starts], times[starts], np.append(starts[1:], len(cells)) - starts
        self._parts.append(part)
        self._size += len(starts)
        if self._size > self._limit:  # an access stands for its own thread's earlier ones
            runs = self.runs()
            names = np.stack([runs[0], runs[1] % MAX_THREADS, runs[2]])
            ranked = np.lexsort(names)
            self.keep(ranked[np.diff(names[:, ranked], append=-1).any(axis=0)])
            self._limit = max(AT_ONCE, 4 * self._size)

    def runs(self) -> np.ndarray:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts, axis=1)]
        return self._parts[0]

    def keep(self, columns: np.ndarray) -> None:
        self._parts = [self.runs()[:, columns]]
        self._size = self._parts[0].shape[1]
