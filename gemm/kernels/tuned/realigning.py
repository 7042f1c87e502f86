"""Not a rung: fill `hopper`'s tiles from rows that the copy engine cannot read.

It needs rows that start on 16-byte boundaries. For any others, a warpgroup reads whole words of 8
bytes, shifts them into place, and stores them as the copy engine would have. That is slower, but
it spares a large factor that is used only once or twice from being copied first.

A factor comes as (words, halves, first, strides, rows, cols): its memory as uint64 and as uint16,
and then, in elements, where it starts, and its steps along three batch axes and between rows.
"""

from functools import cache
from typing import Any

from numba import int64, uint32, uint64

from gemm._numba import Array, cuda
from gemm.intrinsics import pin_index, store4, unrolled
from gemm.kernels.tuned.access import narrow
from gemm.kernels.tuned.sharing import device

LARGEST = 2**33  # bytes in a factor, whose words are counted in 32 bits


@device
def last_word(halves: Array) -> int:
    """The word that the end of the memory cuts short."""
    word, i = uint64(0), int64(len(halves))
    while i % 4:
        i -= 1
        word = uint64(word << uint64(16) | uint64(halves[uint64(i)]))
    return word


@device
def joined(low: int, high: int, shift: int) -> int:
    return uint32((uint64(high) << uint64(32) | uint64(low)) >> uint64(shift))


@cache
def make_realigning(side: int, along_k: bool) -> tuple[Any, Any]:
    """`fetch` starts to read a tile into `held`, (side // 16, 3) words, and `stash` stores it.

    `fetch` returns the last two arguments of `stash`.
    Each thread has 8 elements of every 16th row, so all of its pieces need the same shift.
    """
    pieces = side // 16

    @device
    def locate(factor: Any, at: Any, first: int, k0: int) -> tuple[int, int, int, int]:
        """This thread's first word, its shift in elements, and the rows and columns from there."""
        _, _, start, strides, rows, cols = factor
        thread = uint32(cuda.threadIdx.x) % 128
        row = int64(first if along_k else k0) + int64(thread // 8)
        col = int64(k0 if along_k else first) + int64(thread % 8 * 8)
        start += int64(at[1]) * strides[0] + int64(at[2]) * strides[1] + int64(at[3]) * strides[2]
        start += row * strides[3] + col
        return pin_index(start >> 2), uint32(start & 3), narrow(rows - row), narrow(cols - col)

    @device
    def find_piece(factor: Any, place: Any, i: int) -> tuple[int, int]:
        """A piece's first word, and how many whole words follow; or -1, if it is past an edge."""
        word, _, rows, cols = place
        down, across = (i, 0) if along_k else (i % 4, i // 4)
        word = uint32(word + uint32(4 * down * factor[3][3] + 16 * across))
        inside = (rows > 16 * down) & (cols > 64 * across)
        return word, narrow(len(factor[0]) - word if inside else -1)

    @device
    def fetch(held: Array, factor: Any, at: Any, first: int, k0: int) -> Any:
        place, nearest = locate(factor, at, first, k0), uint32(3)
        for i in unrolled(pieces):
            word, whole = find_piece(factor, place, i)
            for j in unrolled(3):
                held[i, j] = factor[0][uint64(word) + uint64(j)] if whole > j else uint64(0)
            nearest = min(nearest, uint32(whole))
        if nearest < 3:
            cut_short = last_word(factor[1])
            for i in unrolled(3 * pieces):
                if find_piece(factor, place, i // 3)[1] == i % 3:
                    held[i // 3, i % 3] = cut_short
        return place[1], place[3]

    @device
    def stash(tiles: Array, line: int, held: Array, shift: int, cols: int) -> None:
        """`tiles` is uint32. Beyond the end of k come zeros; beyond the other edge, anything."""
        thread = uint32(cuda.threadIdx.x) % 128
        y, x = thread // 8, (thread % 8 ^ thread // 8 % 8) * 4
        pairs = cuda.local.array(6, uint32)
        for i in unrolled(pieces):
            for j in unrolled(6):
                pairs[j] = uint32(held[i, j // 2] >> uint64(j % 2 * 32))
            for j in unrolled(5):
                pairs[j] = pairs[j + 1] if shift > 1 else pairs[j]
            for j in unrolled(4):
                pairs[j] = joined(pairs[j], pairs[j + 1], shift % 2 * 16)
                if along_k:
                    pairs[j] &= 0xFFFFFFFF if cols > 2 * j + 1 else 0xFFFF if cols > 2 * j else 0
            store4(tiles, (uint32(line + y) + 16 * i, x), (pairs[0], pairs[1], pairs[2], pairs[3]))

    return fetch, stash
