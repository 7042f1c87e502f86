"""All that a choice of kernel depends on: a product's sizes, type and layout, and the card."""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from gemm.hardware import Card, ceil_div

HALF, SINGLE, DOUBLE = (np.dtype(name) for name in ("float16", "float32", "float64"))


def sum_type(dtype: np.dtype) -> np.dtype:
    return DOUBLE if dtype == DOUBLE else SINGLE


class Layout(NamedTuple):
    """How a factor is stored. A tuned kernel is given it as stored, so perhaps transposed."""

    along_k: bool  # whether its rows run along k, as in a row-major A, or across, as in such a B
    aligned: bool  # whether they are contiguous, and start and end on 16-byte boundaries


class Start(Enum):
    """Where a factor's rows start, which decides whether a tensor-core kernel needs a copy."""

    ALIGNED = "on 16-byte boundaries"
    ANYWHERE = "anywhere, but they are contiguous"
    SCATTERED = "they are not contiguous, or are of another type"


class Ending(NamedTuple):
    """What becomes of a sum before it is stored: epilogue(alpha * sum + beta * c + bias)."""

    alpha: bool = False
    beta: bool = False
    bias_axis: int | None = None  # of C, along which the bias runs
    epilogue: Any = None  # a device function


class Form(NamedTuple):
    """All that a tuned kernel is compiled for, apart from its tile."""

    dtype: np.dtype
    a: Layout
    b: Layout
    c_aligned: bool
    ending: Ending | None = None  # None: the kernel takes three matrices, as any other rung does

    @classmethod
    def plain(cls, dtype: np.dtype, aligned: bool) -> "Form":
        return cls(dtype, Layout(True, aligned), Layout(False, aligned), aligned)


class Problem(NamedTuple):
    """`batch` products of (m, k) by (k, n). `has_room` for a workspace."""

    m: int
    k: int
    n: int
    form: Form
    card: Card
    batch: int = 1
    has_room: bool = False
    starts: tuple[Start, Start] = (Start.ALIGNED, Start.ALIGNED)  # of A's rows, and of B's
    pitches: tuple[int, int] = (0, 0)  # the bytes from one of those rows to the next
    c_turned: bool = False  # whether C is column-major, and aligned

    def tiles(self, rows: int, cols: int) -> tuple[int, int]:
        """The grid that covers C with tiles of this size."""
        return ceil_div(self.n, cols), ceil_div(self.m, rows)
