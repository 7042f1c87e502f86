"""Every rung by name: what it accepts, how it is launched, and which one `auto` picks."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from gemm._numba import ON_GPU, Kernel
from gemm._numba.device import links_large_shared
from gemm._numba.views import BFLOAT16
from gemm.hardware import AMPERE, HOPPER, TURING, Card, find_card
from gemm.kernels import plain_mma, register_tiled
from gemm.kernels.factories import make_naive, make_tiled
from gemm.kernels.steps.ch15b_emulated import emulated_gemm
from gemm.kernels.tuned import hopper, pipelined, tensor_core, thin, tiles, tuning
from gemm.kernels.tuned.problem import DOUBLE, HALF, SINGLE, Ending, Form, Problem, Start, sum_type
from gemm.kernels.tuned.tuning import Choice

DEEPEST_ALIGNED = 2**31 - 2**17  # the tensor-core kernels count k in 32 bits


class Plan(NamedTuple):
    """Launch as `kernel[grid, block](a, b, c)`. Each block computes `tile` = (rows, cols) of C."""

    kernel: Kernel
    grid: tuple[int, ...]
    block: tuple[int, ...]
    tile: tuple[int, int]


class Textbook(NamedTuple):
    """In place of a tuned kernel's tile: a kernel of (a, b, c), just as a chapter has it."""

    kernel: Kernel
    block: tuple[int, ...]
    rows: int
    cols: int
    shared_bytes: int = 0  # too few to limit how many blocks an SM holds

    @property
    def threads(self) -> int:
        return math.prod(self.block)


def kernel_for(tile: Any, form: Form) -> tuple[Kernel, tuple[int, ...]]:
    """The kernel with this tile, and its block."""
    if isinstance(tile, Textbook):
        return tile.kernel, tile.block
    return _MAKERS[type(tile)](tile, form), (tile.threads,)


_MAKERS: dict[type, Callable[[Any, Form], Kernel]] = {
    pipelined.Tiling: pipelined.make_for,
    tensor_core.Warps: tensor_core.make_for,
    hopper.Ring: hopper.make_for,
    thin.Strip: thin.make_for,
}


def _real(problem: Problem) -> Any:
    return sum_type(problem.form.dtype).type


def _naive(problem: Problem) -> Choice:
    return Choice(Textbook(make_naive(_real(problem)), (16, 16), 16, 16))


def _tiled(problem: Problem) -> Choice:
    return Choice(Textbook(make_tiled(16, _real(problem)), (16, 16), 16, 16))


def _register_tiled(problem: Problem) -> Choice:
    threads, real = register_tiled.THREADS, _real(problem)
    outputs = 4 if real is np.float64 else 8  # float64 sums take two registers each
    kernel, side = register_tiled.make_register_tiled(outputs, real), threads * outputs
    return Choice(Textbook(kernel, (threads, threads), side, side))


def _pipelined(problem: Problem) -> Choice:
    return tuning.quickest(problem, tiles.TILINGS)


def _tensor_core(problem: Problem) -> Choice:
    return tuning.quickest(problem, tuning.warps(problem))


def _hopper(problem: Problem) -> Choice:
    return tuning.quickest(problem, tiles.RINGS | tiles.REALIGNING_RINGS)


def _emulated(problem: Problem) -> Choice:
    if problem.has_room and KERNELS["hopper"].runs_on(problem.card):
        return tuning.quickest(problem, tiles.PIECES)
    return Choice(Textbook(emulated_gemm, (plain_mma.THREADS,), plain_mma.SIDE, plain_mma.SIDE))


@dataclass(frozen=True)
class Rung:
    """One kernel of the ladder. Only `name`, `summary`, `dtypes` and `plan` are public."""

    name: str
    summary: str
    dtypes: tuple[np.dtype, ...]
    choose: Callable[[Problem], Choice] = field(repr=False)
    # Compute capabilities that it runs on, both included.
    oldest: tuple[int, int] = field(default=(0, 0), repr=False)
    newest: tuple[int, int] = field(default=(99, 0), repr=False)
    needs_alignment: bool = field(default=False, repr=False)
    needs_large_shared: bool = field(default=False, repr=False)
    needs_ampere: tuple[np.dtype, ...] = field(default=(), repr=False)  # types, beyond `oldest`
    # Types that it cannot compute with as they are, and is given float32 copies of.
    widens: tuple[np.dtype, ...] = field(default=(), repr=False)

    def plan(self, m: int, k: int, n: int, dtype: Any = None, card: Card | str = "A100") -> Plan:
        """The launch on `card` for fresh row-major arrays of these sizes, whatever this machine."""
        dtype = self.dtypes[0] if dtype is None else np.dtype(dtype)
        self.require_dtype(dtype)
        chunk = 16 // dtype.itemsize
        aligned = k % chunk == 0 and n % chunk == 0
        if self.needs_alignment and not aligned:
            raise ValueError(
                f"{self.name} needs k and n to be multiples of {chunk}; matmul pads them"
            )
        problem = Problem(m, k, n, Form.plain(dtype, aligned), find_card(card))
        tile = self.choose(problem).tile
        kernel, block = kernel_for(tile, problem.form)
        return Plan(kernel, grid_for(tile, problem), block, (tile.rows, tile.cols))

    def oldest_for(self, dtype: np.dtype | None) -> tuple[int, int]:
        return AMPERE if dtype is not None and dtype in self.needs_ampere else self.oldest

    def runs_on(self, card: Card, dtype: np.dtype | None = None) -> bool:
        if self.needs_large_shared and not links_large_shared(card):
            return False
        return self.oldest_for(dtype) <= card.capability <= self.newest

    def require_dtype(self, dtype: np.dtype) -> None:
        if dtype not in self.dtypes:
            takes = " or ".join(map(str, self.dtypes))
            raise TypeError(
                f"kernel {self.name!r} takes {takes}, but this product is {dtype}: "
                f"convert the inputs with astype, or use kernel='auto'"
            )

    def require_card(self, card: Card, dtype: np.dtype | None = None) -> None:
        if not (oldest := self.oldest_for(dtype)) <= card.capability <= self.newest:
            needed = "{}.{}".format(*oldest)
            if oldest != self.newest:
                needed += " or more"
            if oldest != self.oldest:
                needed += f" for {dtype}"
            found = "this one has {}.{}".format(*card.capability) if ON_GPU else "there is none"
            raise ValueError(
                f"kernel {self.name!r} needs a GPU of compute capability {needed}, and {found}: "
                f"use kernel='auto'"
            )
        if not self.runs_on(card):
            raise ValueError(
                f"kernel {self.name!r} needs CUDA 13, and the compiler here is for CUDA 12: "
                f"install gemm[cu13] in a new environment, or use kernel='auto'"
            )


def grid_for(tile: Any, problem: Problem, parts: int = 1) -> tuple[int, ...]:
    """x runs across C and y down it, except that `hopper`'s blocks find their own tiles."""
    if isinstance(tile, hopper.Ring):
        across, down = problem.tiles(tile.blocks * tile.rows, tile.cols)
        room = problem.card.multiprocessors // tile.blocks
        return (tile.blocks * min(across * down * problem.batch * parts, room),)
    depth = () if problem.form.ending is None else (problem.batch * parts,)
    return (*problem.tiles(tile.rows, tile.cols), *depth)


_ANY = (SINGLE, DOUBLE, HALF, BFLOAT16)
_RUNGS = (
    Rung("naive", "a thread for each element", _ANY, _naive, widens=(HALF, BFLOAT16)),
    Rung("tiled", "tiles in shared memory", _ANY, _tiled, widens=(BFLOAT16,)),
    Rung(
        "register_tiled", "many elements for each thread", _ANY, _register_tiled, widens=(BFLOAT16,)
    ),
    Rung("pipelined", "wide loads, started early", (SINGLE, HALF, BFLOAT16), _pipelined),
    Rung(
        "tensor_core",
        "warps multiply on tensor cores",
        (HALF, BFLOAT16, DOUBLE),
        _tensor_core,
        oldest=TURING,
        needs_ampere=(BFLOAT16, DOUBLE),
        needs_alignment=True,
    ),
    Rung(
        "hopper",
        "the copy engine feeds wgmma",
        (HALF, BFLOAT16),
        _hopper,
        oldest=HOPPER,
        newest=HOPPER,
        needs_large_shared=True,
        needs_alignment=True,
    ),
    Rung("emulated", "float32 from float16 pieces", (SINGLE,), _emulated, oldest=TURING),
)
KERNELS: Mapping[str, Rung] = MappingProxyType({rung.name: rung for rung in _RUNGS})


def candidates(problem: Problem) -> dict[Any, tiles.TileCost]:
    """The tiles that `kernel="auto"` weighs on a GPU. None of them lowers the precision."""
    form, card, offered = problem.form, problem.card, dict[Any, tiles.TileCost]()
    tensor_cores = form.dtype != SINGLE and card.has_tensor_cores
    tensor_cores &= KERNELS["tensor_core"].runs_on(card, form.dtype)
    in_place = {Start.ALIGNED, Start.ANYWHERE} if form.dtype == DOUBLE else {Start.ALIGNED}
    if not problem.has_room and not in_place.issuperset(problem.starts):
        tensor_cores = False
    if form.dtype == DOUBLE and card.sm.float64_lanes < 32:  # a GeForce gains nothing from them
        tensor_cores = False
    if tensor_cores and problem.k <= DEEPEST_ALIGNED:
        shallow = problem.k < 256
        narrow = shallow and problem.n <= 32  # which would leave `hopper`'s boxes mostly empty
        if form.dtype != DOUBLE and KERNELS["hopper"].runs_on(card) and not narrow:
            offered |= tiles.RINGS | tiles.REALIGNING_RINGS
        if not offered or (shallow and problem.m <= 32):
            offered |= tuning.warps(problem)
    elif form.dtype != DOUBLE:
        offered |= tiles.TILINGS
    elif problem.has_room or form.ending == Ending():  # these need room to apply an ending
        offered[_tiled(problem).tile] = tiles.TILED
        offered[_register_tiled(problem).tile] = tiles.REGISTER_TILED
    return offered | tuning.strips(problem) if problem.m <= 8 or not offered else offered


def fastest(problem: Problem) -> Choice:
    return tuning.quickest(problem, candidates(problem))
