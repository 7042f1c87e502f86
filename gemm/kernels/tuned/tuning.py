"""Which tile suits a problem, and into how many parts to split K: whichever `model` finds quickest.

Large tiles load less for each multiply-add. Small ones, and more parts, leave fewer SMs idle. A
factor whose rows are not aligned is read more slowly, unless it is first copied.
"""

from collections.abc import Mapping
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from gemm._numba.device import links_large_shared
from gemm.hardware import AMPERE, MAX_GRID, PORTABLE_SHARED_BYTES, SECTOR_BYTES, ceil_div
from gemm.kernels.tuned import model, tiles
from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.model import Copies, Setup
from gemm.kernels.tuned.pipelined import Tiling
from gemm.kernels.tuned.problem import DOUBLE, SINGLE, Problem, Start, sum_type
from gemm.kernels.tuned.tensor_core import Warps
from gemm.kernels.tuned.thin import Strip
from gemm.kernels.tuned.tiles import TileCost

# By the size of an element, the longest running sum whose error is still small enough.
LONGEST_SUM = {2: 2**16, 4: 2**14, 8: 2**30}
LARGEST_WORKSPACE = 2**28  # bytes, for parts or copies that only add speed


class Choice(NamedTuple):
    tile: Any
    parts: int = 1
    seconds: float = 0.0  # by the model
    starts_early: bool = True
    copies: Copies = (False, False)


def _splits(problem: Problem, setup: Setup, cols: Any) -> Any:
    """The numbers of parts that are worth trying: a few, and those that fill whole waves."""
    m, k, n, form, card, batch, has_room, *_ = problem
    if not has_room:
        return np.ones(1)
    room = LARGEST_WORKSPACE // (batch * m * n * sum_type(form.dtype).itemsize)
    fewest, most = ceil_div(k, LONGEST_SUM[form.dtype.itemsize]), MAX_GRID[2] // batch
    each_sm = np.minimum(np.arange(1, 2 * setup.resident.max() + 1), 2 * setup.resident)
    filling = card.multiprocessors * each_sm // model.count_blocks(problem, setup, cols)
    counts = np.dstack([np.broadcast_to(np.arange(1, 9), (*filling.shape[:2], 8)), filling])
    allowed = np.minimum(np.maximum(fewest, np.minimum(counts, room)), most)
    return np.ceil(k / model.part_length(k, allowed, setup.depth))


def pads_k(problem: Problem, copies: Copies) -> bool:
    """Whether these copies of float32 add zeros to K, since its rows must end aligned too."""
    form = problem.form
    along_k = any(compress((form.a.along_k, form.b.along_k), copies))
    return form.dtype == SINGLE and along_k and problem.k % 4 > 0


def ways_to_copy(problem: Problem, tile: Any) -> list[Any]:
    """The `Copies` with which a tile can take this problem's factors."""
    m, k, n, form, _, batch, has_room, starts, pitches, _ = problem
    spare = has_room and batch * (m + n) * k * form.dtype.itemsize <= LARGEST_WORKSPACE
    if form.dtype == SINGLE and isinstance(tile, Tiling) and spare:
        wanted = not form.a.aligned, not form.b.aligned
        return sorted({(False, False), (True, True) if pads_k(problem, wanted) else wanted})
    if form.dtype == SINGLE or not isinstance(tile, Warps | Ring):
        return [(False, False)]
    # Reading float64 one by one takes more registers than a tile with a limit on them has.
    realigns = isinstance(tile, Ring) and tile.loaders > 0
    in_place = realigns or (
        isinstance(tile, Warps) and form.dtype == DOUBLE and tile.registers > 255
    )
    anywhere = [False] * in_place + [True] * (spare or form.dtype != DOUBLE)
    ways = {Start.ALIGNED: [False], Start.ANYWHERE: anywhere, Start.SCATTERED: [True]}
    unaligned = tuple(start != Start.ALIGNED for start in starts)
    # The copy engine is slow at rows that straddle sectors, so a copy of those can pay too.
    slow = [spare and isinstance(tile, Ring) and not realigns and x % SECTOR_BYTES for x in pitches]
    each = ({*ways[x], True} if y else ways[x] for x, y in zip(starts, slow, strict=True))
    return [copies for copies in product(*each) if not (realigns and copies == unaligned)]


def choices(problem: Problem, offered: Mapping[Any, TileCost], count: int) -> list[Choice]:
    """The quickest few. The model's arrays have three axes: setups, widths, and parts of K."""
    ways = [(tile, copies) for tile in offered for copies in ways_to_copy(problem, tile)]
    if not ways:
        return []
    setup = model.stacked(
        [model.set_up(problem, tile, offered[tile], copies) for tile, copies in ways]
    )
    narrower = np.arange(0, (setup.widest - setup.narrowest).max() + 1, 16)[:, None]
    cols = np.maximum(setup.widest - narrower, setup.narrowest)
    parts = _splits(problem, setup, cols)
    seconds, early = model.seconds_for(problem, setup, cols, parts)
    cols, parts, found = *np.broadcast_arrays(cols, parts), []
    for _ in range(count):
        at = np.unravel_index(seconds.argmin(), seconds.shape)
        tile, copies = ways[at[0]]
        tile = tile._replace(cols=int(cols[at]))
        found.append(Choice(tile, int(parts[at]), float(seconds[at]), bool(early[at]), copies))
        seconds[seconds == seconds[at]] = np.inf
    return found


def quickest(problem: Problem, offered: Mapping[Any, TileCost]) -> Choice:
    (choice,) = choices(problem, offered, 1)
    if isinstance(tile := choice.tile, Tiling) and problem.k > choice.parts * LONGEST_SUM[4]:
        return choice._replace(tile=tile._replace(stretch=2048 // tile.depth))  # for want of room
    return choice


def warps(problem: Problem) -> dict[Warps, TileCost]:
    offered = tiles.DOUBLE_WARPS if problem.form.dtype == DOUBLE else tiles.HALF_WARPS
    if problem.form.dtype != DOUBLE and problem.n <= 32:
        offered = offered | tiles.NARROW_WARPS
    if problem.card.capability < AMPERE:  # copies end at once, so a longer ring only takes room
        return {tile._replace(stages=2): cost for tile, cost in offered.items()}
    roomy = links_large_shared(problem.card)
    return {t: c for t, c in offered.items() if roomy or t.shared_bytes <= PORTABLE_SHARED_BYTES}


def strips(problem: Problem) -> dict[Strip, TileCost]:
    """They count k in 32 bits."""
    return tiles.STRIPS[problem.form.dtype.itemsize] if problem.k < 2**30 else {}
