"""Taints that travel with values: 0 in a lane whose value is sound, else where it came from.

A variable's taint is a `Value`, or None if it is 0 everywhere. A tuple may have one for each item.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from gemm._engine.run.lanes import EVERY, Mask, Value

Taint = Any
SOUND = np.int64(0)


def joined(taints: Iterable[Taint]) -> Value | None:
    """One taint for all of these, and for all their items."""
    each = (joined(taint) if isinstance(taint, tuple) else taint for taint in taints)
    present = [taint for taint in each if taint is not None]
    return reduce(np.maximum, present) if present else None


def within(mask: Mask, taint: Taint) -> Taint:
    """The taint of these lanes alone."""
    return overlaid(mask, taint, None)


def overlaid(mask: Mask, new: Taint, old: Taint) -> Taint:
    """`new` in the lanes of `mask`, and `old` in the rest."""
    if new is None and (old is None or mask is EVERY):
        return None
    if counts := [len(taint) for taint in (new, old) if isinstance(taint, tuple)]:
        pairs = zip(_items(new, counts[0]), _items(old, counts[0]), strict=True)
        items = tuple(overlaid(mask, *pair) for pair in pairs)
        return items if any(item is not None for item in items) else None
    taint = np.where(mask, SOUND if new is None else new, SOUND if old is None else old)
    return taint if taint.any() else None


def _items(taint: Taint, count: int) -> tuple[Taint, ...]:
    if isinstance(taint, tuple) and len(taint) == count:
        return taint
    return (joined([taint]),) * count


def carried(values: tuple[Any, ...], taints: tuple[Taint, ...], result: Any) -> Taint:
    """The taint of a result. An item that is merely handed on keeps its own, and takes no other."""

    def leaves(value: Any, taint: Taint) -> Iterator[tuple[Any, Taint]]:
        if isinstance(value, tuple):
            for pair in zip(value, _items(taint, len(value)), strict=True):
                yield from leaves(*pair)
        else:
            yield value, taint

    def of(item: Any) -> Taint:
        if isinstance(item, tuple):
            return tuple(map(of, item))
        return joined([taint for value, taint in given if value is item] or taints)

    given = list(leaves(values, taints))
    return of(result)
