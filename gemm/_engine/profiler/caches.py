"""Which of the sampled sectors the L1 cache holds, which the L2 cache, and which only DRAM."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gemm._engine.profiler.compiler.graph import Node, ancestors
from gemm._engine.profiler.sample import Sample
from gemm._engine.profiler.traffic import NEVER, Key
from gemm._engine.run.memory import Array
from gemm.hardware import SECTOR_BYTES, Card

# Launched again and again, a kernel finds all its arrays in the L2 cache if they fill at most this
# share of it, and none if they fill it. Large cards keep a copy in each of its halves.
L2_SHARE_KEPT = 0.5
DISTANCES = 1.5 * 2.0 ** np.arange(NEVER)  # the middle of each bin of `Requests.reuse`


class Misses(NamedTuple):
    """Sectors, over the whole launch."""

    l2: float  # that go to the L2 cache
    dram: float  # that DRAM moves for them
    waited_for: float  # that the L2 cache does not have in time


def _kept(room: float, size: np.ndarray | float) -> np.ndarray:
    """The chance that a sector is still in a cache, after so many bytes have gone through."""
    return np.minimum(1, room / np.maximum(size, 1))


def _sectors_in(array: Array) -> float:
    return array.buffer.size / SECTOR_BYTES


def _beyond(room: float, array: Array, sectors: float) -> float:
    """The misses of sectors that are wanted in no order: each once, and again if evicted."""
    again = max(sectors - _sectors_in(array), 0)
    return sectors - again * float(_kept(room, array.buffer.size))


def _from_dram(sample: Sample, array: Array, card: Card, resident: int, each: float) -> float:
    """DRAM's sectors for each that is new to a block. `each` is the bytes that a block touches.

    A neighbouring block may have brought it in. DRAM moves sectors in aligned pairs.
    """
    grid = (*sample.launch.grid, 1, 1)[:3]
    middle = sum(n // 2 * math.prod(grid[:axis]) for axis, n in enumerate(grid))
    rows = {int(number): row for row, number in enumerate(sample.blocks)}
    own = sample.traffic.sectors_of(array, rows.get(middle, 0))
    if not own.size:
        return 1
    pairs = np.unique(own // 2)
    for distance in (1, grid[0], grid[0] * grid[1]):
        near = distance <= resident * card.multiprocessors or distance * each < card.l2_bytes
        if near and middle - distance in rows:
            theirs = sample.traffic.sectors_of(array, rows[middle - distance]) // 2
            pairs = np.setdiff1d(pairs, theirs)
    # Someone has to be the first, even where all the neighbours share a sector.
    return max(2 * len(pairs) / len(own), 1 / max(grid))


def scattered(accesses: list[Node]) -> set[Array]:
    """The arrays that are indexed by something that was read."""
    return {
        node.access.array
        for node in accesses
        if node.access and node.access.array.space == "global"
        if any(n.kind == "read" for n in ancestors(node.inputs[:1]))
    }


def local_misses(
    accesses: list[Node], card: Card, threads: int, l1_bytes: int
) -> tuple[float, float]:
    """The shares of local memory that the L1 and the L2 cache have no room for."""
    arrays = {n.access.array for n in accesses if n.access and n.access.array.space == "local"}
    size = threads * sum(array.buffer.size for array in arrays)
    in_l2 = _kept(L2_SHARE_KEPT * card.l2_bytes, size * card.multiprocessors)
    return float(1 - _kept(l1_bytes, size)), float(1 - in_l2)


def misses(
    sample: Sample, card: Card, resident: int, l1_bytes: int, at_random: set[Array]
) -> dict[Key, Misses]:
    """`resident` blocks share an SM, and its `l1_bytes` of cache."""
    requests = {k: r for k, r in sample.traffic.requests.items() if k[1].space == "global"}
    at_once = min(resident * card.multiprocessors, sample.launch.blocks)
    in_l1, in_l2 = _kept(l1_bytes, DISTANCES * resident), _kept(card.l2_bytes, DISTANCES * at_once)
    new: dict[Array, float] = defaultdict(float)
    for (_, array, _), found in requests.items():
        new[array] += found.reuse[NEVER]
    each = sum(new.values()) * SECTOR_BYTES / sample.launch.blocks
    shared_out = {array: _from_dram(sample, array, card, resident, each) for array in new}
    # Blocks that share sectors in an orderly way are taken to run close together.
    orderly = set() if each * at_once > card.l2_bytes else new.keys() - at_random
    room = {a: math.inf if a in orderly else L2_SHARE_KEPT * card.l2_bytes for a in new}
    moved = {a: _beyond(room[a], a, new[a] * shared_out[a]) for a in new}
    working_set = SECTOR_BYTES * sum(min(moved[a], _sectors_in(a)) for a in new)
    cold = float(np.interp(working_set / card.l2_bytes, (L2_SHARE_KEPT, 1), (0, 1)))
    sms = min(card.multiprocessors, sample.launch.blocks)

    found_misses = {}
    for key, found in requests.items():
        _, array, action = key
        first, later = found.reuse[NEVER], found.reuse[:NEVER]
        share = first / max(new[array], 1)
        dram = moved[array] * share * cold
        dram += float(later @ (1 - in_l2)) * shared_out[array] * math.ceil(cold)
        if action == "read":
            to_l2 = sms * _beyond(l1_bytes, array, new[array] / sms) * share + later @ (1 - in_l1)
            found_misses[key] = Misses(to_l2, dram, min(dram / max(shared_out[array], 1), to_l2))
        else:
            # A written sector goes out to DRAM even if it was read, and comes in if partly written.
            alike = [k for k in requests if k[1].buffer is array.buffer and k[2] == action]
            written = sum(requests[k].bytes for k in alike)
            fields = len({k[1] for k in alike})  # of a record, whose stores travel together
            filled = written / max(moved[array] * SECTOR_BYTES, 1)
            if first < found.sectors / 100:
                dram = min(found.sectors, moved[array]) * cold
            elif action == "atomic" or filled < 0.9:
                dram *= 2
            found_misses[key] = Misses(max(found.sectors / fields, found.turns), dram, 0)
    return found_misses
