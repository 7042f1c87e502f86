"""A model of the time that a product takes, with a given tile and a given split of K.

It is the longest of the times that the SMs, the L2 cache and global memory need, plus that of any
further launches. Its arguments may be arrays, so that it weighs all choices at once.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gemm.hardware import CACHE_LINE_BYTES, SECTOR_BYTES, WARP, Card, ceil_div, round_up
from gemm.kernels.tuned import tiles
from gemm.kernels.tuned.hopper import BOX, Ring
from gemm.kernels.tuned.pipelined import Tiling
from gemm.kernels.tuned.problem import DOUBLE, SINGLE, Problem, Start, sum_type
from gemm.kernels.tuned.tensor_core import Warps
from gemm.kernels.tuned.thin import Strip
from gemm.kernels.tuned.tiles import TileCost, TileTraffic

SHORT = 12e-6  # seconds: a launch that always gains from starting early
LATE_START = 1.4e-6  # seconds that any other loses
SHORT_BOX = 0.7  # the share of a column's time that one missing from a box still takes
FILLS_THE_BUS = 0.3  # the share of the SMs that it takes to keep global memory busy
PACKING = 0.25  # how far a last wave fills up the SMs that are free first, and leaves others idle

Copies = tuple[bool, bool]  # whether A and B are first copied, to align them


class Setup(NamedTuple):
    """A tile, and the factors as it gets them. `stacked` makes each field an array."""

    rows: Any
    narrowest: Any
    widest: Any
    depth: Any  # of a phase
    pair: Any  # blocks that share each tile of B
    warps: Any
    resident: Any  # blocks that share an SM, in one wave
    lanes: Any  # an SM's multiply-adds in a cycle
    is_ring: Any
    is_strip: Any
    copies: Any
    unaligned: Any  # how many factors
    cost: TileCost
    traffic: TileTraffic


def phase_depth(tile: Any) -> int:
    return int(getattr(tile, "depth", 16))


def part_length(k: Any, parts: Any, depth: Any) -> Any:
    """A multiple of 16 to 64, so that rows stay aligned and phases of this depth are whole."""
    step = np.clip(depth, 16, 64)
    return step * ceil_div(k, step * parts)


@cache
def resident_blocks(card: Card, tile: Any, registers: int) -> int:
    if isinstance(tile, Ring):
        return 1
    return max(1, min(card.blocks_allowed(tile.threads, registers, tile.shared_bytes).values()))


def set_up(problem: Problem, tile: Any, cost: TileCost, copies: Copies) -> Setup:
    form, sm, is_ring = problem.form, problem.card.sm, isinstance(tile, Ring)
    a, b = form.a.aligned, form.b.aligned
    lanes = sm.float64_lanes if form.dtype == DOUBLE else sm.float32_lanes
    if isinstance(tile, Warps | Ring):
        lanes = 2 * lanes if form.dtype == DOUBLE else sm.tensor_lanes
        if form.dtype != SINGLE:  # rows may end anywhere
            a, b = (start == Start.ALIGNED for start in problem.starts)
    unaligned = (not (a or copies[0])) + (not (b or copies[1]))
    one_box = min(BOX, round_up(problem.n, 16))  # narrower tiles would gain nothing
    return Setup(
        tile.rows,
        max(tile.widths[0], one_box) if is_ring else tile.cols,
        tile.cols,
        phase_depth(tile),
        getattr(tile, "blocks", 1),
        tile.threads / WARP,
        resident_blocks(problem.card, tile, cost.registers[unaligned > 0]),
        lanes,
        is_ring,
        isinstance(tile, Strip),
        copies,
        unaligned,
        cost,
        tiles.TRAFFIC.get(type(tile), tiles.TRAFFIC[Tiling]),
    )


def stacked(items: Sequence[Any]) -> Any:
    """Like one of these nested tuples, but with the numbers of them all, along the first axis."""
    if not isinstance(first := items[0], tuple):
        return np.array(items, float)[:, None, None]
    return getattr(first, "_make", tuple)(map(stacked, zip(*items, strict=True)))


def _up(x: Any, step: Any) -> Any:
    return np.ceil(x / step) * step


def count_blocks(problem: Problem, setup: Setup, cols: Any) -> Any:
    """For one part of K."""
    return np.ceil(problem.n / cols) * _up(problem.m / setup.rows, setup.pair) * problem.batch


def _in_the_sms(problem: Problem, setup: Setup, cols: Any, parts: Any, each_sm: Any) -> Any:
    """The time that the busiest SM takes."""
    (m, k, _, form, card, *_), cost, traffic = problem, setup.cost, setup.traffic
    waves, turned = np.ceil(each_sm / setup.resident), form.a.along_k + form.b.along_k - 1
    slowing = 1 + cost.turning * turned + cost.unaligned * setup.unaligned
    steps = _up(np.minimum(part_length(k, parts, setup.depth), k), setup.depth)
    # An SM has four schedulers, and ends when the one with most warps does.
    turns = np.where(setup.warps < 4, _up(each_sm * setup.warps, 4) / setup.warps, each_sm)
    turns += (waves > 1) * PACKING * (waves * setup.resident - each_sm)
    outputs = setup.rows * (cols**4 + cost.narrow**4) ** 0.25
    cycles = outputs * steps / setup.lanes * (turns * cost.each + waves * cost.wave) * slowing
    wide = form.c_aligned + setup.is_ring * problem.c_turned
    rate = np.where(wide, traffic.stores, traffic.unaligned_stores)
    whole, partial = form.dtype.itemsize / rate, sum_type(form.dtype).itemsize / traffic.stores
    cycles += each_sm * np.minimum(setup.rows, m) * cols * np.where(parts > 1, partial, whole)
    return cycles / card.hertz + 1e-6 * waves * cost.start


def _straddling(traffic: TileTraffic, pitch: Any) -> Any:
    """How many times as long rows take to fetch, if they start at multiples of `pitch` bytes."""
    slow = np.where(pitch % (SECTOR_BYTES // 2), traffic.off_chunk, traffic.off_sector)
    quick = np.where(pitch % CACHE_LINE_BYTES, traffic.off_line, 1)
    return np.where(pitch % SECTOR_BYTES, slow, quick)


def _in_the_cache(problem: Problem, setup: Setup, cols: Any, parts: Any) -> Any:
    """The time that the L2 cache takes to deliver one block's tiles, when every SM asks."""
    (m, k, n, form, card, *_), traffic, lines = problem, setup.traffic, 0
    sides, layouts = ((setup.rows, m, 1), (cols, n, setup.pair)), (form.a, form.b)
    for (side, whole, sharing), layout, pitch, copied in zip(
        sides, layouts, problem.pitches, setup.copies, strict=True
    ):
        slowing = np.where(copied, 1, _straddling(traffic, pitch * (whole > 1)))
        if not layout.along_k:
            slowing = np.maximum(slowing, _straddling(traffic, side * form.dtype.itemsize))
            side = side + setup.is_ring * (-side % BOX) * SHORT_BOX
        lines = lines + np.minimum(side, whole) / sharing * slowing
    depth = np.minimum(part_length(k, parts, setup.depth), k)
    return depth * lines * form.dtype.itemsize / traffic.delivery / card.hertz


def seconds_for(problem: Problem, setup: Setup, cols: Any, parts: Any) -> tuple[Any, Any]:
    """And whether the launch should start before the last one has ended."""
    (m, k, n, form, card, batch, *_), traffic = problem, setup.traffic
    size, blocks = form.dtype.itemsize, count_blocks(problem, setup, cols) * parts
    each_sm = np.ceil(blocks / card.multiprocessors)
    busy = blocks / (each_sm * card.multiprocessors)  # the share of the SMs, on average
    footprint = 1.0 * batch * ((m + n) * k + m * n) * size
    missed = np.clip(2 * footprint / card.l2_bytes - 0.5, 0, 1)  # by the cache, call after call
    in_memory = traffic.memory * missed * footprint / card.bytes_per_second
    limits = (
        _in_the_sms(problem, setup, cols, parts, each_sm),
        each_sm * _in_the_cache(problem, setup, cols, parts) * (1 - traffic.crowding * (1 - busy)),
        in_memory * np.maximum(1, FILLS_THE_BUS / busy),
    )
    # The largest, or more if another is close.
    seconds = np.sqrt(np.sqrt(sum(np.square(np.square(limit)) for limit in limits)))
    # To add up the parts, a sum is read from each, and written across the rows if C is turned.
    each = parts * sum_type(form.dtype).itemsize + SECTOR_BYTES * problem.c_turned
    partial_sums = each * batch * m * n / card.bytes_per_second
    seconds += (parts > 1) * (1e-6 * traffic.adding + traffic.partial_sums * partial_sums)
    for lines, copied in zip((m, n), setup.copies, strict=True):
        moved = traffic.copying * batch * lines * k * size / card.bytes_per_second
        seconds += copied * (2e-6 + moved)
    seconds += 1e-6 * traffic.launch
    # An early start saves a microsecond, but blocks go where there is room, and may crowd SMs.
    even = (each_sm % setup.resident == 0) | (setup.is_strip > 0)
    early = (seconds < SHORT) | (even & (parts == 1)) | (setup.is_ring > 0)
    return seconds + LATE_START * ~early, early
