"""How the tuned kernels read a matrix of any type or layout, and finish and write their sums."""

from functools import cache
from typing import Any

import numpy as np
from numba import float32, int32, uint32, uint64

from gemm._numba import Array, cuda
from gemm.intrinsics import load4, pin_index, store2, store4, unrolled
from gemm.intrinsics.wide import load2
from gemm.kernels.tuned.problem import DOUBLE, Ending, sum_type
from gemm.kernels.tuned.sharing import device


@device
def clamped(index: int, last: int) -> int:
    """In 32 bits, which take half the instructions."""
    return min(uint32(index), uint32(last))


@device
def narrow(count: int) -> int:
    """In 32 bits, and so that the compiler compares it in 32 bits too."""
    return int32(pin_index(count))


@device
def copied(total: float) -> float:
    """A sum in a new register, for a wide store, which needs neighbouring ones.

    That leaves the compiler free to place the sums where the main loop meets no bank conflicts.
    """
    return total + float32(0)


@cache
def make_read4(dtype: np.dtype, aligned: bool) -> Any:
    """`read4(matrix, row, col)`: four neighbours, in the type of a sum. Past an edge, zeros."""
    real, double = sum_type(dtype).type, dtype == DOUBLE

    @device
    def read4(matrix: Array, row: int, col: int) -> tuple[float, float, float, float]:
        # Reading the edge again and choosing afterwards needs no branch, so loads can overlap.
        rows, cols, zero = int32(matrix.shape[0]), int32(matrix.shape[1]), real(0)
        inside = int32(cols - col) if int32(row) < rows else int32(0)
        y = clamped(row, rows - 1)
        if not aligned:
            v0 = real(matrix[y, clamped(col, cols - 1)])
            v1 = real(matrix[y, clamped(col + 1, cols - 1)])
            v2 = real(matrix[y, clamped(col + 2, cols - 1)])
            v3 = real(matrix[y, clamped(col + 3, cols - 1)])
        elif double:
            v0, v1 = load2(matrix, (y, clamped(col, cols - 2)))
            v2, v3 = load2(matrix, (y, clamped(col + 2, cols - 2)))
        else:
            v0, v1, v2, v3 = load4(matrix, (y, clamped(col, cols - 4)))
        if aligned and not double:
            inside = int32(4) if inside > 0 else int32(0)
        v0, v1 = v0 if inside > 0 else zero, v1 if inside > 1 else zero
        return v0, v1, v2 if inside > 2 else zero, v3 if inside > 3 else zero

    return read4


@cache
def make_finish(dtype: np.dtype, ending: Ending | None) -> Any:
    """`finish(total, c, terms, row, col)`: the value to store for one element's whole sum."""
    real = sum_type(dtype).type
    scales, adds_c, bias_axis, epilogue = ending or Ending()
    by_row, by_col, has_epilogue = bias_axis == 0, bias_axis == 1, epilogue is not None

    @device
    def finish(total: float, c: Array, terms: Any, row: int, col: int) -> float:
        if scales:
            total *= terms[0]
        if adds_c:
            total += terms[1] * real(c[uint64(row), uint64(col)])
        if by_row:
            total += real(terms[2][uint64(row)])
        if by_col:
            total += real(terms[2][uint64(col)])
        if has_epilogue:
            total = real(epilogue(total))
        return total

    return finish


@cache
def make_write(dtype: np.dtype, aligned: bool, ending: Ending | None, count: int) -> Any:
    """`write(c, terms, row, col, sums, first)` finishes and stores `count` neighbouring sums."""
    finish, real = make_finish(dtype, ending), sum_type(dtype).type
    width = min(count, 2 if dtype == DOUBLE else 4) if aligned else 1
    pieces = count // width

    @device
    def write(c: Array, terms: Any, row: int, col: int, sums: Array, first: int) -> None:
        done = cuda.local.array(width, real)
        for piece in unrolled(pieces):
            i, x = first + piece * width, col + piece * width
            if row < c.shape[0] and x < c.shape[1]:
                for j in unrolled(width):
                    done[j] = finish(copied(sums[i + j]), c, terms, row, x + j)
                if width == 4:
                    store4(c, (row, x), (done[0], done[1], done[2], done[3]))
                elif width == 2:
                    store2(c, (row, x), (done[0], done[1]))
                else:
                    c[uint64(row), uint64(x)] = done[0]

    return write
