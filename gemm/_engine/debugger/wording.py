"""Put elements and threads into few words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gemm._engine.checks.base import subscript

Index = tuple[int, ...]
Reads = dict[str, list[Index]]  # for each array, in ascending order

MOST_LISTED = 4


def number(value: Any) -> str:
    return f"{value:.6g}" if np.asarray(value).dtype.kind in "fc" else str(value)


def mismatch(name: str, index: Index, got: Any, right: Any) -> str:
    whole = all(np.asarray(value).dtype.kind in "biu" for value in (got, right))
    digits = next((n for n in (4, 7) if f"{got:.{n}g}" != f"{right:.{n}g}"), 16)
    form = "d" if whole else f".{digits}g"
    return f"{subscript(name, index)} is {got:{form}}, but should be {right:{form}}."


def _slices(values: Sequence[int]) -> list[str]:
    """Ascending integers as runs with one step each: 3, 0:16, 0:64:16."""
    found, start = [], 0
    while start < len(values):
        stop = min(start + 2, len(values))
        step = values[stop - 1] - values[start]
        while stop < len(values) and values[stop] - values[stop - 1] == step:
            stop += 1
        if stop - start < 3 and step != 1:
            found.append(str(values[start]))
            start += 1
        else:
            found.append(f"{values[start]}:{values[stop - 1] + 1}{f':{step}' if step > 1 else ''}")
            start = stop
    return found


def _boxes(indices: Sequence[Index]) -> list[list[str]]:
    """Ascending indices as slices along each axis."""
    if not indices[0]:
        return [[]]
    rests: dict[int, list[Index]] = {}
    for first, *rest in indices:
        rests.setdefault(first, []).append(tuple(rest))
    alike: dict[tuple[Index, ...], list[int]] = {}
    for first, each in rests.items():
        alike.setdefault(tuple(each), []).append(first)
    return [
        [run, *box]
        for each, firsts in alike.items()
        for run in _slices(firsts)
        for box in _boxes(each)
    ]


def elements(name: str, indices: Sequence[Index]) -> str:
    """For example `a[3, 0:32]`."""
    if not indices:
        return f"nothing of {name}"
    boxes = [subscript(name, box) for box in _boxes(sorted(indices))]
    more = f", ... ({len(indices):,} in all)" if len(boxes) > MOST_LISTED else ""
    return ", ".join(boxes[:MOST_LISTED]) + more


def reads(found: Reads) -> str:
    return " and ".join(elements(*each) for each in found.items()) or "no input element"


def threads(noun: str, points: Sequence[Index]) -> str:
    """For example `thread 3`, or `16 threads: (0:16, 3)`."""
    boxes = [f"({', '.join(b)})" if len(b) > 1 else b[0] for b in _boxes(sorted(points))]
    if len(points) == 1:
        return f"{noun} {boxes[0]}"
    more = ", ..." if len(boxes) > MOST_LISTED else ""
    return f"{len(points):,} {noun}s: {', '.join(boxes[:MOST_LISTED])}{more}"
