"""Bring vectors, matrices and batches to one shape: stacks of matrices, with three batch axes."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gemm._numba.views import ALIGNMENT, ArraySpec
from gemm.hardware import round_up
from gemm.kernels.tuned import realigning
from gemm.kernels.tuned.problem import Layout, Start
from gemm.kernels.tuned.sharing import BATCH_AXES


class Stacks(NamedTuple):
    """`bias` is broadcast to the shape of `c`, so that it is cut and turned along with it."""

    a: ArraySpec
    b: ArraySpec
    c: ArraySpec
    bias: ArraySpec

    @property
    def batch(self) -> int:
        return math.prod(self.c.shape[:-2])

    @property
    def transposed(self) -> "Stacks":
        """The same product, as C^T = B^T A^T."""
        return Stacks(*(view.transposed for view in (self.b, self.a, self.c, self.bias)))

    def cut(self, axis: int, middle: int = 0) -> Iterator["Stacks"]:
        """In two, along a batch axis of C, its rows (-2) or its columns (-1). Else in halves."""
        size, whole = self.c.shape[axis], {-2: 1, -1: 0}.get(axis)
        middle = middle or round_up(size // 2, 256 if size > 512 else 1)
        for start, stop in ((0, middle), (middle, size)):
            yield Stacks(
                *(x if i == whole else x.along(axis, start, stop) for i, x in enumerate(self))
            )


def _joined(view: ArraySpec, axis: int) -> ArraySpec | None:
    """With this axis and the next as one, if their strides allow it."""
    shape, strides = list(view.shape), list(view.strides)
    outer, inner = shape[axis : axis + 2]
    if outer > 1 and inner > 1 and strides[axis] != inner * strides[axis + 1]:
        return None
    shape[axis : axis + 2] = [outer * inner]
    del strides[axis if inner > 1 else axis + 1]
    return view._replace(shape=tuple(shape), strides=tuple(strides))


def as_stacks(
    a: ArraySpec, b: ArraySpec, out: ArraySpec, bias: ArraySpec | None
) -> Iterator[Stacks]:
    """There is one, unless more than three batch axes cannot be joined."""
    bias = (bias or out._replace(shape=(), strides=())).broadcast(out.shape)
    if len(b.shape) == 1:
        b, out, bias = (x.axes(*range(len(x.shape)), None) for x in (b, out, bias))
    if len(a.shape) == 1:
        a, out, bias = (x.axes(*range(len(x.shape) - 1), None, -1) for x in (a, out, bias))
    batch = (1,) * BATCH_AXES + out.shape[:-2]
    views = [x.broadcast(batch + x.shape[-2:]) for x in (a, b, out, bias)]

    for axis in reversed(range(len(batch) - 1)):
        joined = [x for view in views if (x := _joined(view, axis))]
        views = joined if len(joined) == len(views) else views
    # Matrices that all meet the same B are just more rows of one A.
    last = len(views[0].shape) - 3
    joined = [x for i in (0, 2, 3) if (x := _joined(views[i], last))]
    if len(joined) == 3 and views[1].strides[last] == 0:
        views = [joined[0], views[1].axes(*range(last), -2, -1), *joined[1:]]

    outer = views[2].shape[: -2 - BATCH_AXES]
    count = len(views[0].shape)
    kept = [i if i >= 0 else None for i in range(count - 2 - BATCH_AXES, count)]
    for index in np.ndindex(outer):
        starts = (sum(i * s for i, s in zip(index, x.strides, strict=False)) for x in views)
        moved = (x._replace(offset=x.offset + s) for x, s in zip(views, starts, strict=True))
        yield Stacks(*(x.axes(*kept) for x in moved))


def is_column_major(view: ArraySpec) -> bool:
    (rows, cols), (down, across) = view.shape[-2:], view.strides[-2:]
    return rows > 1 and down == view.dtype.itemsize and (cols == 1 or across != down)


def tidy(view: ArraySpec) -> ArraySpec:
    """The stride along an axis of length one means nothing, so give it one that suits a kernel."""
    (*batch, rows, cols), (*apart, down, across) = view.shape, view.strides
    across = across if cols > 1 else view.dtype.itemsize
    down = down if rows > 1 else round_up(cols * view.dtype.itemsize, ALIGNMENT)
    apart = [stride if size > 1 else 0 for size, stride in zip(batch, apart, strict=True)]
    return view._replace(strides=(*apart, down, across))


def in_rows(view: ArraySpec) -> bool:
    """Whether rows are contiguous, apart, and in rising order."""
    *starts, step = view.strides
    return step == view.dtype.itemsize and starts[-1] >= view.shape[-1] * step and min(starts) >= 0


def rows_start_aligned(view: ArraySpec) -> bool:
    """Whether they also start on 16-byte boundaries."""
    return in_rows(view) and all(x % ALIGNMENT == 0 for x in (view.offset, *view.strides[:-1]))


def rows_aligned(view: ArraySpec) -> bool:
    """Whether they also end on one."""
    return rows_start_aligned(view) and view.shape[-1] * view.dtype.itemsize % ALIGNMENT == 0


def start_of(stored: ArraySpec, dtype: np.dtype) -> Start:
    if stored.dtype == dtype and rows_start_aligned(stored):
        return Start.ALIGNED
    low, high = stored.extent
    readable = stored.dtype == dtype and in_rows(stored) and high - low < realigning.LARGEST
    return Start.ANYWHERE if readable else Start.SCATTERED


def as_words(stored: ArraySpec) -> tuple[Any, ...]:
    """A stack of 16-bit matrices, as `realigning` takes it."""
    start, stop = stored.offset // 8 * 8, stored.extent[1]
    words, halves = (
        ArraySpec(stored.base, start, ((stop - start) // size,), (size,), np.dtype(f"u{size}"))
        for size in (8, 2)
    )
    strides = tuple(stride // 2 for stride in stored.strides[:-1])
    return words, halves, (stored.offset - start) // 2, strides, *stored.shape[-2:]


def as_stored(factor: ArraySpec, is_a: bool) -> tuple[ArraySpec, Layout]:
    """A factor, transposed if that makes its rows contiguous."""
    turned = is_column_major(factor)
    stored = tidy(factor.transposed if turned else factor)
    return stored, Layout(along_k=is_a != turned, aligned=rows_aligned(stored))
