"""Rows that start anywhere reach shared memory as the copy engine would have laid them out."""

from functools import cache

import numpy as np
import pytest

import gemm
from gemm import cuda
from gemm._matmul.stacks import as_words
from gemm._numba.views import ArraySpec
from gemm.kernels.tuned.realigning import make_realigning

SIDE = 128


@cache
def one_tile(along_k):
    fetch, stash = make_realigning(SIDE, along_k)

    @cuda.jit
    def load(factor, first, k0, tile):
        held = cuda.local.array((8, 3), np.uint64)
        shift, cols = fetch(held, factor, (0, 0, 0, 1), first, k0)
        stash(tile, 0, held, shift, cols)

    return load


@pytest.mark.parametrize("along_k", [True, False])
@pytest.mark.parametrize(
    ("rows", "cols", "pitch", "start"), [(131, 133, 133, 0), (70, 66, 71, 3), (3, 1, 1, 5)]
)
def test_every_tile_is_right_and_no_byte_past_the_end_is_read(along_k, rows, cols, pitch, start):
    strides = (0, 0, 2 * rows * pitch, 2 * pitch, 2)
    stored = ArraySpec("a", 2 * start, (1, 1, 2, rows, cols), strides, np.dtype(np.uint16))
    memory = np.arange(1, stored.extent[1] // 2 + 1, dtype=np.uint16)
    words, halves, *rest = as_words(stored)
    factor = words.at(memory.ctypes.data), halves.at(memory.ctypes.data), *rest
    matrix = stored.at(memory.ctypes.data)[0, 0, 1]
    lines = np.pad(matrix if along_k else matrix.T, [(0, 0), (0, 64)])
    for first in range(0, len(lines), SIDE):
        for k0 in range(0, lines.shape[1] - 64, 64):
            tile = np.zeros((SIDE, 32), np.uint32)
            assert not gemm.trace(one_tile(along_k))[1, 128](factor, first, k0, tile).findings
            y, x = np.indices((SIDE, 64))
            found = tile.view(np.uint16)[y, x ^ y % 8 * 8]
            found = found if along_k else np.hstack(np.split(found, 2)).T
            wanted = lines[first : first + SIDE, k0 : k0 + 64]
            assert np.array_equal(found[: len(wanted)], wanted)
