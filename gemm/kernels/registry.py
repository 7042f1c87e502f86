"""Every rung by name: what it accepts, how it is launched, and which one `auto` picks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from gemm.backend import ON_GPU, Kernel, cuda
from gemm.kernels import register_tiled, tensor_core
from gemm.kernels.naive import make_naive
from gemm.kernels.pipelined import Tiling, make_pipelined
from gemm.kernels.tiled import make_tiled

HALF, SINGLE, DOUBLE = (np.dtype(name) for name in ("float16", "float32", "float64"))
TALLEST_GRID = 65_535  # blocks along y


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


class Plan(NamedTuple):
    """Launch as `kernel[grid, block](a, b, c)`. Each block computes `tile` = (rows, cols) of C."""

    kernel: Kernel
    grid: tuple[int, ...]
    block: tuple[int, ...]
    tile: tuple[int, int]


def _plan(problem: Problem, kernel: Kernel, block: tuple[int, ...], rows: int, cols: int) -> Plan:
    return Plan(kernel, problem.tiles(rows, cols), block, (rows, cols))


def _sum_type(problem: Problem) -> Any:
    return np.float64 if problem.dtype == DOUBLE else np.float32


def _naive(problem: Problem) -> Plan:
    return _plan(problem, make_naive(_sum_type(problem)), (16, 16), 16, 16)


def _tiled(problem: Problem) -> Plan:
    return _plan(problem, make_tiled(16, _sum_type(problem)), (16, 16), 16, 16)


def _register_tiled(problem: Problem) -> Plan:
    threads = register_tiled.THREADS
    outputs = 4 if problem.dtype == DOUBLE else 8  # float64 sums take two registers each
    kernel = register_tiled.make_register_tiled(outputs, _sum_type(problem))
    return _plan(problem, kernel, (threads, threads), threads * outputs, threads * outputs)


# Each tiling with its speed on a full card, relative to the best. Large tiles load less for each
# multiply-add; small ones leave fewer SMs idle and waste less at the edges.
TILINGS = {
    Tiling(128, 256, 8, 8, 16): 1.0,
    Tiling(128, 128, 16, 8, 8): 0.98,
    Tiling(64, 128, 16, 8, 8): 0.92,
    Tiling(64, 64, 16, 8, 4): 0.81,
    Tiling(32, 32, 16, 4, 4): 0.63,
}
# An SM needs this many threads to have other work while some wait for their loads. Where a tiling
# would give it fewer, these take its place.
BUSY_THREADS = 256
IN_TEAMS = {
    (64, 128): Tiling(64, 64, 16, 8, 8, teams=2),
    (64, 64): Tiling(64, 64, 16, 8, 4, teams=2),
    (32, 32): Tiling(32, 32, 16, 4, 4, teams=4),
}


def _tiling(problem: Problem) -> Tiling:
    alone = min(TILINGS, key=lambda t: problem.busiest_sm(t.rows, t.cols) / TILINGS[t])
    tile = alone.rows, alone.cols
    threads = problem.busiest_sm(*tile) // (alone.thread_rows * alone.thread_cols)
    shared_out = IN_TEAMS.get(tile, alone)
    enough_k = problem.k >= 4 * shared_out.teams * shared_out.depth  # to repay adding them up
    return shared_out if threads < BUSY_THREADS and enough_k else alone


def _pipelined(problem: Problem) -> Plan:
    tiling = _tiling(problem)
    kernel = make_pipelined(tiling, problem.aligned)
    return _plan(problem, kernel, (tiling.threads,), tiling.rows, tiling.cols)


# The same for the sides of `tensor_core`'s tiles, relative to `hopper`.
SIDES = {128: 0.55, 64: 0.35}


def _tensor_core_cost(problem: Problem, side: int) -> float:
    return problem.busiest_sm(side, side) / SIDES[side]


def _tensor_core(problem: Problem) -> Plan:
    side = min(SIDES, key=lambda side: _tensor_core_cost(problem, side))
    return _plan(problem, tensor_core.make_tensor_core(side), (tensor_core.THREADS,), side, side)


def _hopper(problem: Problem) -> Plan:
    from gemm.kernels import hopper

    across, down = problem.tiles(2 * hopper.ROWS, hopper.COLS)
    pairs = min(across * down, problem.card.multiprocessors // 2)
    return Plan(hopper.hopper_gemm, (2 * pairs,), (hopper.THREADS,), (hopper.ROWS, hopper.COLS))


def _tensor_maps(a: Any, b: Any, c: Any) -> tuple[Any, ...]:
    from gemm.intrinsics.tensor_map import tensor_map
    from gemm.kernels.hopper import BOX, DEPTH, ROWS

    maps = tensor_map(a, ROWS, DEPTH), tensor_map(b, DEPTH, BOX), tensor_map(c, ROWS // 2, BOX)
    return (*maps, *c.shape, a.shape[1])


@dataclass(frozen=True)
class Rung:
    """One kernel of the ladder. Only `name`, `summary`, `dtypes` and `plan` are public."""

    name: str
    summary: str
    dtypes: tuple[np.dtype, ...]
    planner: Callable[[Problem], Plan] = field(repr=False)
    # Compute capabilities that it runs on, both included.
    oldest: tuple[int, int] = field(default=(0, 0), repr=False)
    newest: tuple[int, int] = field(default=(99, 0), repr=False)
    needs_alignment: bool = field(default=False, repr=False)
    # It would round each product of two float16, so it is given float32 copies.
    widens_half: bool = field(default=False, repr=False)
    arguments: Callable[[Any, Any, Any], tuple[Any, ...]] = field(
        default=lambda *matrices: matrices, repr=False
    )

    def plan(self, m: int, k: int, n: int, dtype: Any = None) -> Plan:
        """The launch for fresh row-major arrays of these sizes: the same on every machine."""
        dtype = self.dtypes[0] if dtype is None else np.dtype(dtype)
        self.require_dtype(dtype)
        aligned = k * dtype.itemsize % 16 == 0 and n * dtype.itemsize % 16 == 0
        if self.needs_alignment and not aligned:
            raise ValueError(f"{self.name} needs k and n to be multiples of 8; matmul pads them")
        return self.planner(Problem(m, k, n, dtype, aligned, NO_CARD))

    def runs_on(self, card: Card) -> bool:
        return self.oldest <= card.capability <= self.newest

    def require_dtype(self, dtype: np.dtype) -> None:
        if dtype not in self.dtypes:
            takes = " or ".join(map(str, self.dtypes))
            raise TypeError(
                f"kernel {self.name!r} takes {takes}, but this product is {dtype}: "
                f"convert the inputs with astype, or use kernel='auto'"
            )

    def require_card(self, card: Card) -> None:
        if not self.runs_on(card):
            needed = "{}.{}".format(*self.oldest) + " or more" * (self.oldest != self.newest)
            found = "this one has {}.{}".format(*card.capability) if ON_GPU else "there is none"
            raise ValueError(
                f"kernel {self.name!r} needs a GPU of compute capability {needed}, and {found}: "
                f"use kernel='auto'"
            )


_ANY = (SINGLE, DOUBLE, HALF)
_RUNGS = (
    Rung("naive", "a thread for each element", _ANY, _naive, widens_half=True),
    Rung("tiled", "tiles in shared memory", _ANY, _tiled),
    Rung("register_tiled", "many elements for each thread", _ANY, _register_tiled),
    Rung("pipelined", "wide loads, started early", (SINGLE, HALF), _pipelined),
    Rung(
        "tensor_core",
        "warps multiply on tensor cores",
        (HALF,),
        _tensor_core,
        oldest=(8, 0),
        needs_alignment=True,
    ),
    Rung(
        "hopper",
        "the copy engine feeds wgmma",
        (HALF,),
        _hopper,
        oldest=(9, 0),
        newest=(9, 0),
        needs_alignment=True,
        arguments=_tensor_maps,
    ),
)
KERNELS: Mapping[str, Rung] = MappingProxyType({rung.name: rung for rung in _RUNGS})

DEEPEST_ALIGNED = 2**31 - 1024  # the tensor-core kernels count k in 32 bits


@lru_cache(maxsize=1024)
def fastest(problem: Problem) -> Rung:
    """What `kernel="auto"` picks on a GPU. It never lowers the precision."""
    if problem.dtype == DOUBLE:
        small = problem.busiest_sm(64, 64) > 3 * problem.busiest_sm(16, 16)
        return KERNELS["tiled" if small else "register_tiled"]
    tensor_cores = KERNELS["tensor_core"].runs_on(problem.card) and problem.k <= DEEPEST_ALIGNED
    if problem.dtype == SINGLE or not tensor_cores:
        return KERNELS["pipelined"]
    if KERNELS["hopper"].runs_on(problem.card):
        pairs = problem._replace(card=Card((9, 0), max(1, problem.card.multiprocessors // 2)))
        if pairs.busiest_sm(256, 256) / 2 < min(_tensor_core_cost(problem, s) for s in SIDES):
            return KERNELS["hopper"]
    return KERNELS["tensor_core"]
