"""Turn a call of `matmul` into launches: copies if need be, the product, and the sum of its parts.

Nothing here touches memory, and a GPU and the CPU run the same schedule.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gemm._matmul.pieces import Chooser
from gemm._matmul.registry import DEEPEST_ALIGNED, Textbook, grid_for, kernel_for
from gemm._matmul.stacks import (
    Stacks,
    as_stacks,
    as_stored,
    as_words,
    rows_aligned,
    rows_start_aligned,
    tidy,
)
from gemm._numba.views import ALIGNMENT, ArraySpec, PlannedLaunch, Scalar, TensorMap, row_major
from gemm.hardware import CACHE_LINE_BYTES, MAX_GRID, Card, ceil_div, round_up
from gemm.kernels.tuned import reduction, repack, splitting
from gemm.kernels.tuned.hopper import BOX, Ring
from gemm.kernels.tuned.model import part_length, phase_depth
from gemm.kernels.tuned.problem import DOUBLE, HALF, SINGLE, Ending, Form, Layout, Problem, sum_type
from gemm.kernels.tuned.sharing import BATCH_AXES, over_stacks
from gemm.kernels.tuned.tensor_core import Warps
from gemm.kernels.tuned.tuning import Choice, pads_k

WORKSPACE = "workspace"  # the base of all the views that a schedule makes for itself
LONGEST_SIDE = 2**30  # the tuned kernels count rows and columns in 32 bits


class Job(NamedTuple):
    """All that a schedule depends on, apart from the card. `dtype` is the factors' common type."""

    a: ArraySpec
    b: ArraySpec
    out: ArraySpec
    bias: ArraySpec | None
    dtype: np.dtype
    kernel: str
    ending: Ending


def _distinct(stack: ArraySpec) -> ArraySpec:
    """Without the matrices that a broadcast repeats."""
    sizes = zip(stack.shape[:-2], stack.strides, strict=False)
    return stack._replace(shape=(*(n if stride else 1 for n, stride in sizes), *stack.shape[-2:]))


def _repeated(stack: ArraySpec, model: ArraySpec) -> ArraySpec:
    return tidy(stack.broadcast((*model.shape[:-2], *stack.shape[-2:])))


class Schedule:
    """`launches`, and the bytes of `workspace` that they use: without `has_room`, the fewest."""

    def __init__(self, job: Job, card: Card, has_room: bool = True) -> None:
        self.launches: list[PlannedLaunch] = []
        self.workspace = 0
        self.products: list[tuple[Problem, Choice]] = []
        self._job, self._card, has_bias = job, card, job.bias is not None
        self._chooser = Chooser(job.kernel, job.dtype, job.ending, has_bias, card, has_room)
        if 0 not in job.out.shape:
            for stacks in as_stacks(job.a, job.b, job.out, job.bias):
                self._multiply(stacks)

    def _multiply(self, stacks: Stacks) -> None:
        stacks = self._chooser.turned(stacks)
        if stacks.batch > MAX_GRID[2]:
            return self._in_halves(stacks, int(np.argmax(stacks.c.shape[:-2])))
        if max(stacks.c.shape[-2:]) > LONGEST_SIDE:
            return self._in_halves(stacks, int(np.argmax(stacks.c.shape[-2:])) - 2)
        if stacks.a.shape[-1] == 0:
            form = self._chooser.problem(stacks).form
            return self._add_parts(self._new_parts(stacks, 0), stacks, form)
        for piece in self._chooser.quickest(stacks):
            if grid_for(piece.choice.tile, piece.problem)[1:2] > MAX_GRID[1:2]:
                self._in_halves(piece.stacks, -2)
            else:
                self._launch(*piece)

    def _launch(self, stacks: Stacks, problem: Problem, choice: Choice) -> None:
        self.products.append((problem, choice))
        _, k, _, form, *_ = problem
        textbook = isinstance(choice.tile, Textbook)
        finishes = choice.parts == 1 and not (textbook and form.ending != Ending())
        parts = None if finishes else self._new_parts(stacks, choice.parts)
        if parts:
            problem = problem._replace(form=form._replace(c_aligned=True, ending=Ending()))
        length = int(part_length(k, choice.parts, phase_depth(choice.tile)))
        target = self._target(stacks, problem.form, parts, length)
        if textbook:
            self._textbook(problem, choice, stacks, target)
        else:
            self._tuned(problem, choice, stacks, target)
        if parts:
            self._add_parts(parts, stacks, form)

    def _in_halves(self, stacks: Stacks, axis: int) -> None:
        for half in stacks.cut(axis):
            self._multiply(half)

    def _new(self, shape: tuple[int, ...], dtype: np.dtype) -> ArraySpec:
        """Room in the workspace. Rows start on 16-byte boundaries, and long ones on cache lines."""
        boundary = CACHE_LINE_BYTES if shape[-1] * dtype.itemsize > 256 else ALIGNMENT
        padded = (*shape[:-1], round_up(shape[-1], boundary // dtype.itemsize))
        view = ArraySpec(WORKSPACE, self.workspace, shape, row_major(padded, dtype.itemsize), dtype)
        self.workspace += round_up(max(1, math.prod(padded)) * dtype.itemsize, 256)
        return view

    def _new_parts(self, stacks: Stacks, count: int) -> ArraySpec:
        *outer, n = stacks.c.shape
        return self._new((count, *outer, round_up(n, 4)), sum_type(self._job.dtype))

    def _target(self, stacks: Stacks, form: Form, parts: ArraySpec | None, length: int) -> Any:
        real, axis = sum_type(form.dtype), form.ending and form.ending.bias_axis
        bias = 0 if axis is None else stacks.bias.axes(axis - 2)
        c = parts or tidy(stacks.c).axes(None, *range(BATCH_AXES + 2))
        return c, length, (Scalar("alpha", real), Scalar("beta", real), bias)

    def _copy(self, source: ArraySpec, target: ArraySpec) -> None:
        (*batch, rows, cols), width = target.shape, repack.width(target.dtype)
        pieces = ceil_div(cols, width)
        across = min(64, 1 << (pieces - 1).bit_length())
        block = across, repack.THREADS // across
        wide, high = ceil_div(pieces, across), ceil_div(rows, block[1] * repack.AT_ONCE)
        grid = min(wide, 2**12), min(high, 2**12), math.prod(batch)
        arguments = source, target.along(-1, 0, width * pieces)
        self.launches.append(
            PlannedLaunch(repack.make_repack(target.dtype), grid, block, arguments)
        )

    def _suited(
        self, stored: ArraySpec, dtype: np.dtype, shape: tuple[int, ...] | None = None
    ) -> ArraySpec:
        """The stack itself, unless it has another type or a copy of this `shape` is wanted."""
        if stored.dtype == dtype and shape is None:
            return stored
        source = _distinct(stored)
        copy = self._new((*source.shape[:-2], *(shape or source.shape[-2:])), dtype)
        self._copy(source, copy)
        return _repeated(copy, stored)

    def _factors(self, problem: Problem, choice: Choice, stacks: Stacks) -> Iterator[ArraySpec]:
        """A and B, copied if the choice says so. The rows of float32 are padded to end aligned."""
        m, k, n, form, *_ = problem
        stored = as_stored(stacks.a, True)[0], as_stored(stacks.b, False)[0]
        k, step = (
            round_up(k, 4 if pads_k(problem, choice.copies) else 1),
            4 if form.dtype == SINGLE else 1,
        )
        for x, lines, layout, copied in zip(stored, (m, n), form[1:3], choice.copies, strict=True):
            shape = (lines, k) if layout.along_k else (k, round_up(lines, step))
            yield self._suited(x, form.dtype, shape if copied else None)

    def _textbook(self, problem: Problem, choice: Choice, stacks: Stacks, target: Any) -> None:
        a, b = (self._suited(tidy(x), problem.form.dtype) for x in stacks[:2])
        kernel, block, *_ = choice.tile
        grid, c = grid_for(choice.tile, problem, choice.parts), target[0].along(-1, 0, problem.n)
        if grid[2] == 1:
            matrices = tuple(x.axes(-2, -1) for x in (a, b, c))
            self.launches.append(PlannedLaunch(kernel, grid, block, matrices, starts_early=False))
        else:
            kernel = over_stacks(kernel, math.prod(block))
            self.launches.append(PlannedLaunch(kernel, grid, block, (a, b, (c, *target[1:]))))

    def _tuned(self, problem: Problem, choice: Choice, stacks: Stacks, target: Any) -> None:
        tile, form = choice.tile, problem.form
        deepest = DEEPEST_ALIGNED // 2 if form.dtype == SINGLE else DEEPEST_ALIGNED
        if isinstance(tile, Warps | Ring) and problem.k > deepest:
            raise ValueError(f"a has {problem.k:,} columns, which is too many for the tensor cores")
        a, b = self._factors(problem, choice, stacks)
        # The copy engine minds the ends of rows, and so do the copies of float64.
        any_end = form.dtype != SINGLE and isinstance(tile, Warps if form.dtype == DOUBLE else Ring)
        aligned = rows_start_aligned if any_end else rows_aligned
        form = form._replace(
            a=Layout(form.a.along_k, aligned(a)), b=Layout(form.b.along_k, aligned(b))
        )
        arguments: tuple[Any, ...] = a, b, target
        if isinstance(tile, Ring):
            halves = target[0].dtype.itemsize == 2
            turned, in_rows = halves and problem.c_turned, halves and target[0].strides[-1] == 2
            tile = tile._replace(boxed=turned or in_rows, turned=turned)
            arguments = self._for_hopper(tile, form, a, b, target, problem.k)
            if form.dtype == SINGLE:  # what the kernel gets are the pieces
                form = form._replace(a=Layout(form.a.along_k, True), b=Layout(form.b.along_k, True))
        kernel, block = kernel_for(tile, form)
        self.launches.append(
            PlannedLaunch(
                kernel, grid_for(tile, problem, choice.parts), block, arguments, choice.starts_early
            )
        )

    def _for_hopper(
        self, ring: Ring, form: Form, a: ArraySpec, b: ArraySpec, target: Any, k: int
    ) -> Any:
        c, length, terms = target
        largest: Any = 0
        if form.dtype == SINGLE:
            (a, of_rows), (b, of_cols) = self._split(a, form.a), self._split(b, form.b)
            k, length, largest = 2 * round_up(k, splitting.RUN), 2 * length, (of_rows, of_cols)
        maps: list[Any] = []
        for x, is_a, along_k in ((a, True, form.a.along_k), (b, False, form.b.along_k)):
            boxes = ring.boxes(is_a, along_k, c.shape[-2 if is_a else -1])
            mapped = rows_start_aligned(x)
            given = [TensorMap(x, box) for box in boxes] if mapped else [as_words(x), 0, 0]
            maps += given[: 2 if is_a else 3]
        bits = c.axes(*range(1, BATCH_AXES + 3))._replace(dtype=np.dtype(np.uint16))
        widths = BOX, ring.cols % BOX or BOX
        if ring.turned:
            maps += [TensorMap(tidy(bits.transposed), (cols, 64)) for cols in widths]
        elif ring.boxed and form.c_aligned:
            maps += [TensorMap(bits, (64, cols)) for cols in widths]
        else:
            maps += [bits if ring.boxed else 0, 0]
        sizes = ring.sizes(c.shape[-2], c.shape[-1], form.b.along_k)
        return *maps, (c, length, terms), k, sizes, largest

    def _split(self, stored: ArraySpec, layout: Layout) -> tuple[ArraySpec, ArraySpec]:
        """A factor's float16 pieces, and the largest magnitude in each of its lines along k."""
        source = _distinct(stored)
        *batch, lines, k = (source if layout.along_k else source.transposed).shape
        whole_k, (depth, width) = round_up(k, splitting.RUN), splitting.patch(layout)
        shape = (lines, 2 * whole_k) if layout.along_k else (2 * whole_k, round_up(lines, 4))
        pieces, largest = self._new((*batch, *shape), HALF), self._new((*batch, 1, lines), SINGLE)
        bits = largest._replace(dtype=np.dtype(np.int32))
        grid = ceil_div(k, depth) * ceil_div(lines, width), 1, math.prod(batch)
        find_largest, split_all = splitting.make_splitting(layout)
        self.launches += [
            PlannedLaunch(splitting.clear, (ceil_div(lines, 256), 1, grid[2]), (256,), (bits,)),
            PlannedLaunch(find_largest, grid, splitting.BLOCK, (source, bits)),
            PlannedLaunch(split_all, grid, splitting.BLOCK, (source, largest, pieces)),
        ]
        return _repeated(pieces, stored), _repeated(largest, stored)

    def _add_parts(self, parts: ArraySpec, stacks: Stacks, form: Form) -> None:
        count, fours = parts.shape[0], math.prod(parts.shape[-2:]) // 4
        ways, plenty = 1, 1024 * self._card.multiprocessors  # of threads
        while (
            ways < 32 and ways * reduction.AT_ONCE < count and ways * fours * stacks.batch < plenty
        ):
            ways *= 2
        block = reduction.THREADS // ways, ways
        kernel = reduction.make_reduction(form.dtype, form.c_aligned, form.ending)
        arguments = parts, self._target(stacks, form, None, 0)
        grid = ceil_div(fours, block[0]), 1, stacks.batch
        self.launches.append(PlannedLaunch(kernel, grid, block, arguments))
