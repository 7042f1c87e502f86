"""Boil the log of a thread that ran alone down to a few events that tell the checks as much.

A *signal* is a fence, or an atomic on a lock or a flag. The signals that matter cut the run into
stretches. Within one, the order of the accesses makes no difference to any other thread.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np


class Bulk(NamedTuple):
    """What one access of the printed code did in one stretch, once for each element."""

    stretch: int
    which: int
    offsets: np.ndarray
    old: np.ndarray | None = None
    new: np.ndarray | None = None


def _first_and_last(signals: Sequence[Hashable], places: range) -> set[int]:
    ends = ({signals[place]: place for place in order} for order in (places, places[::-1]))
    return {place for end in ends for place in end.values()}


def telling(signals: Sequence[Hashable]) -> list[int]:
    """The places of the signals that matter. A fence is a bool, which says how far it reaches.

    Nobody else has run meanwhile. So the first atomic on an element has acquired all there is, and
    the last has released the most. Between two of those, likewise, the first and last fences count.
    """
    ends = _first_and_last(signals, range(len(signals)))
    atomics = sorted(place for place in ends if type(signals[place]) is not bool)
    for before, after in pairwise([-1, *atomics, len(signals)]):
        between = _first_and_last(signals, range(before + 1, after))
        atomics += [place for place in between if type(signals[place]) is bool]
    return sorted(atomics)


def _grouped(*columns: np.ndarray) -> Iterator[np.ndarray]:
    """The first of all equal rows, in order, grouped by every column but the last."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        group, key = key, key * (column.max() + 1) + column
    rows = np.unique(key, return_index=True)[1]
    yield from np.split(rows, np.flatnonzero(np.diff(group[rows])) + 1)


def reads_in_bulk(log: list[int], cuts: list[int]) -> Iterator[Bulk]:
    """The log has the number of signals so far, the access and the offset, one after another."""
    signals, which, offsets = np.array(log, np.int64).reshape(-1, 3).T
    stretch = np.searchsorted(cuts, signals)
    for rows in _grouped(stretch, which, offsets):
        yield Bulk(stretch[rows[0]], which[rows[0]], offsets[rows])


def writes_in_bulk(log: list[Any], cuts: list[int], dtype: np.dtype) -> Iterator[Bulk]:
    """This log also has the old and the new value.

    The race check compares a write with what it replaces. So give the first write to each element,
    and then a later one, which changed it if any did.
    """
    signals, which, offsets = (np.array(log[i::5], np.int64) for i in range(3))
    old, new = (np.array(log[i::5], dtype) for i in (3, 4))
    stretch, later = np.searchsorted(cuts, signals), np.ones(len(old), np.int64)
    later[np.concatenate([*_grouped(stretch, offsets)])] = 0
    order = np.argsort((old == new) | ((old != old) & (new != new)), kind="stable")
    for part in _grouped(*(column[order] for column in (stretch, later, which, offsets))):
        rows = order[part]
        yield Bulk(stretch[rows[0]], which[rows[0]], offsets[rows], old[rows], new[rows])
