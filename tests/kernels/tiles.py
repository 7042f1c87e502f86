"""Every tile that `matmul` can pick, and ways to make it pick one."""

import itertools
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from gemm._matmul.pieces import Chooser
from gemm._matmul.schedule import Job, Schedule
from gemm._numba.device import links_large_shared
from gemm._numba.views import BFLOAT16, ArraySpec, row_major
from gemm.hardware import AMPERE, CARDS, HOPPER, PORTABLE_SHARED_BYTES, TURING
from gemm.kernels.tuned import tiles, tuning
from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.pipelined import Tiling
from gemm.kernels.tuned.problem import DOUBLE, HALF, SINGLE, Ending
from gemm.kernels.tuned.tensor_core import Warps

H100 = CARDS["H100"]


class Case(NamedTuple):
    """A ragged batch of two, with several tiles each way and a K that sends any ring round."""

    tile: Any
    dtype: np.dtype
    layout: str
    parts: int
    aligned: bool
    copied: bool = False  # whether factors are copied where they could be read in place
    turned: bool = False  # whether C is column-major

    def __str__(self):
        return f"{type(self.tile).__name__}{self.tile[:]} {self.dtype} {self.layout} {self[3:]}"

    @property
    def oldest(self):
        roomy = getattr(self.tile, "shared_bytes", 0) > PORTABLE_SHARED_BYTES
        if isinstance(self.tile, Ring) or roomy:
            return HOPPER
        if isinstance(self.tile, Warps):
            return TURING if self.dtype == HALF else AMPERE
        return 0, 0

    def runs_on(self, card):
        return links_large_shared(card) if self.oldest == HOPPER else self.oldest <= card.capability

    def arrays(self, k):
        """Small integers, so that the product is exact: a, b and a bias."""
        m, n = max(8, self.tile.rows) + 8, self.tile.cols + 24
        m, k, n = (m, k, n) if self.aligned else (m - 1, k - 3, n - 5)
        if isinstance(self.tile, Ring):
            m += 2 * self.tile.rows
        random = np.random.default_rng(0)
        a, b, bias = (
            random.integers(-1, 2, s).astype(self.dtype) for s in [(2, m, k), (2, k, n), n]
        )
        a, b = (
            x.mT.copy().mT if turn == "T" else x
            for x, turn in zip((a, b), self.layout, strict=True)
        )
        return a, b, bias


def _cases():
    """Two for each tile. The layouts, splits and alignments take turns."""
    tables = [(tiles.TILINGS, SINGLE), (tiles.DOUBLE_WARPS, DOUBLE), (tiles.PIECES, SINGLE)]
    tables += [(tiles.HALF_WARPS | tiles.NARROW_WARPS, HALF), (tiles.RINGS, HALF)]
    tables += [(tiles.REALIGNING_RINGS, HALF)]
    tables += [(tiles.STRIPS[dtype.itemsize], dtype) for dtype in (HALF, SINGLE, DOUBLE)]
    layouts = itertools.cycle([("NN", "TT"), ("NT", "TN"), ("TT", "NN"), ("TN", "NT")])
    splits = itertools.cycle([(1, 2), (1, 1), (2, 1)])
    for table, dtype in tables:
        for tile, layout, parts in zip(table, layouts, splits, strict=False):
            yield Case(tile, dtype, layout[0], parts[0], not getattr(tile, "loaders", 0))
            yield Case(tile, BFLOAT16 if dtype == HALF else dtype, layout[1], parts[1], False)
    for i, ring in enumerate(ring for ring in tiles.RINGS if ring.widest):
        for j, cols in enumerate((16, 80, ring.widest - 16)):
            layout, narrow = ("NN", "NT", "TN", "TT")[(i + j) % 4], ring._replace(cols=cols)
            yield Case(narrow, HALF, layout, 1 + ((i + j) % 5 == 0), (i + j) % 3 > 0)
        yield Case(narrow, BFLOAT16, layout, 1, True, turned=True)
    for layout in ("NN", "NT", "TN"):
        yield Case(Tiling(16, 128, 32, 4, 4), SINGLE, layout, 1 + (layout == "NN"), False, True)


CASES = list(_cases())


@contextmanager
def forced(case):
    def choose(problem):
        ways = tuning.ways_to_copy(problem, case.tile)
        return tuning.Choice(case.tile, case.parts, copies=max(ways) if case.copied else min(ways))

    as_given = mock.patch.object(Chooser, "turned", lambda _, stacks: stacks)
    with mock.patch("gemm._matmul.pieces.fastest", choose), as_given:
        yield


def view(name, shape, dtype, turn="N"):
    if turn == "T":
        return view(name, (*shape[:-2], shape[-1], shape[-2]), dtype).transposed
    return ArraySpec(name, 0, shape, row_major(shape, np.dtype(dtype).itemsize), np.dtype(dtype))


def schedule_for(m, k, n, dtype, layout="NN", card=H100, kernel="auto", has_room=True):
    a, b = view("a", (m, k), dtype, layout[0]), view("b", (k, n), dtype, layout[1])
    job = Job(a, b, view("out", (m, n), dtype), None, np.dtype(dtype), kernel, Ending())
    return Schedule(job, card, has_room)


def schedule_case(case, a, b, out, bias):
    """The schedule of `out = a @ b + bias`, and its values for these arrays on the host."""
    arrays = {"a": a, "b": b, "out": out, "bias": bias}
    views = [ArraySpec(name, 0, x.shape, x.strides, x.dtype) for name, x in arrays.items()]
    with forced(case):
        schedule = Schedule(Job(*views, case.dtype, "auto", Ending()), H100)
    return schedule, {name: x.ctypes.data for name, x in arrays.items()} | {"alpha": 1, "beta": 0}


def expected(a, b, bias):
    return (a.astype("f8") @ b.astype("f8") + bias.astype("f8")).astype(a.dtype)
