"""How an access's address moves from thread to thread, and its cost if it moved otherwise."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gemm._engine.profiler.caches import Misses
from gemm._engine.profiler.counts import LaunchWork
from gemm._engine.profiler.sample import Sample
from gemm._engine.profiler.traffic import IDLE, Key, Requests, pattern_of, wavefronts
from gemm.hardware import SECTOR_BYTES, WARP

Sizes = tuple[int, int, int]


class Strides(NamedTuple):
    """In elements: to the next thread along each axis of the grid, and to a loop's next pass."""

    axes: Sizes
    loop: int


def three(sizes: Sequence[int]) -> Sizes:
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _usual(gaps: np.ndarray) -> int:
    return int(np.sort(abs(gaps))[gaps.size // 2]) if gaps.size else 0


def strides_of(sample: Sample, key: Key) -> Strides:
    examples, launch = sample.traffic.examples[key], sample.launch
    shape, grid = (len(sample.blocks), launch.threads), three(launch.grid)
    fullest = max(examples, key=lambda one: one.mask.mean())
    offsets, active = (
        np.broadcast_to(value, shape).reshape(-1, *three(launch.block)[::-1])
        for value in (fullest.offset, fullest.mask)
    )
    axes = []
    for axis, next_block in enumerate((1, grid[0], grid[0] * grid[1])):
        if offsets.shape[3 - axis] > 1:
            along, there = (np.moveaxis(value, 3 - axis, 0) for value in (offsets, active))
        else:  # the next thread is in the next block
            rows = np.flatnonzero(np.isin(sample.blocks + next_block, sample.blocks))
            pairs = np.stack([rows, sample.blocks.searchsorted(sample.blocks[rows] + next_block)])
            along, there = offsets[pairs], active[pairs] & (grid[axis] > 1)
        axes.append(_usual(np.diff(along, axis=0)[there[1:] & there[:-1]]))
    onward = [
        _usual(
            (b.offset - a.offset + np.zeros(shape, int))[np.broadcast_to(a.mask & b.mask, shape)]
        )
        for a, b in itertools.pairwise(examples)
    ]
    return Strides(three(axes), min(filter(None, onward), default=0))


def waste(requests: Requests) -> float:
    """How many times the sectors, or the wavefronts, that its bytes need."""
    if not requests.sectors:
        return requests.wavefronts / requests.fewest if requests.fewest else 1
    needed = max(requests.bytes / SECTOR_BYTES, requests.count)
    # A sector or two more come of a start that is not aligned.
    return requests.sectors / needed if requests.sectors > needed + 2.5 * requests.count else 1


def restrided(
    counts: LaunchWork, strides: dict[Key, Sizes], block: Sequence[int], before: LaunchWork | None
) -> LaunchWork:
    """With these accesses made at these strides, by blocks of this shape.

    A block that reads the same data as `before` asks the L2 cache for no more than it did.
    """
    requests, misses = dict(counts.requests), dict(counts.misses)
    lanes = np.indices(three(block)[::-1]).reshape(3, -1)[::-1, :WARP]
    for key, steps in strides.items():
        (_, array, action), count = key, requests[key].count
        addresses = np.resize(np.dot(steps, lanes) * array.dtype.itemsize, (1, WARP))
        width = counts.sample.traffic.examples[key][0].width
        each = pattern_of(addresses, array.space, action, width).counts
        new = Requests()
        vars(new).update({name: count * float(np.sum(n)) for name, n in each.items()})
        if requests[key].turns:
            new.turns = new.sectors * new.repeats / count
        requests[key] = new
        if old := (before or counts).misses.get(key):
            l2 = min(old.l2, new.sectors) if action == "read" and before else new.sectors
            dram = min(old.dram, new.sectors)
            if waste(new) < 2 <= waste(counts.requests[key]):  # nothing is moved twice any more
                dram = min(dram, array.buffer.size / SECTOR_BYTES)
            misses[key] = Misses(max(l2, new.turns), dram, min(old.waited_for, dram))
    return replace(counts, requests=requests, misses=misses)


def shared_wavefronts(counts: LaunchWork, key: Key, pad: int = 0) -> float:
    """Those of each request, if its array were in shared memory, with its rows so much longer."""
    traffic, row, found = counts.sample.traffic, max(key[1].shape[-1:], default=1), []
    for one in traffic.examples[key]:
        offsets = one.offset + one.offset // row * pad
        places = np.where(one.mask, offsets * one.dtype.itemsize, IDLE)
        found.append(wavefronts(traffic.batch.warps(places, IDLE), one.width).ravel())
    every = np.concatenate(found)
    return float(every.sum() / max(np.count_nonzero(every), 1))


def with_wavefronts(counts: LaunchWork, each: dict[Key, float]) -> LaunchWork:
    old = counts.requests
    new = {key: replace(old[key], wavefronts=n * old[key].count) for key, n in each.items()}
    return replace(counts, requests={**old, **new})
