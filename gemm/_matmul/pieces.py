"""Whether to compute C whole, transposed, or in two pieces, each with the tile that suits it.

A strip along the edge of C can leave its tiles mostly empty, or be all that a last wave of blocks
has to do. Cut off, it gets smaller tiles or a split K, and the rest gets whole waves.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gemm._matmul.registry import KERNELS, Textbook, fastest
from gemm._matmul.stacks import Stacks, as_stored, is_column_major, rows_aligned, start_of, tidy
from gemm.hardware import Card, ceil_div
from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.model import LATE_START, SHORT
from gemm.kernels.tuned.problem import SINGLE, Ending, Form, Problem
from gemm.kernels.tuned.tuning import Choice

WORTHWHILE = 0.975  # of the time for C as it is: the model cannot be trusted with a smaller gain


class Piece(NamedTuple):
    """All or part of C, and the quickest way to compute it with one launch of a product."""

    stacks: Stacks
    problem: Problem
    choice: Choice


class Chooser(NamedTuple):
    kernel: str
    dtype: np.dtype
    ending: Ending
    has_bias: bool
    card: Card
    has_room: bool

    def turned(self, stacks: Stacks) -> Stacks:
        """Tuned kernels write along rows, and have tiles for few rows but not for few columns."""
        (m, k), n = stacks.a.shape[-2:], stacks.c.shape[-1]
        if self.kernel in ("naive", "tiled", "register_tiled"):
            return stacks
        if min(m, n) <= 4 or (min(m, n) <= 32 and k >= 256):
            return stacks.transposed if n < m else stacks
        return stacks.transposed if is_column_major(stacks.c) else stacks

    def problem(self, stacks: Stacks) -> Problem:
        rung, c = KERNELS.get(self.kernel), stacks.c
        dtype = SINGLE if rung and self.dtype in rung.widens else self.dtype
        (a, layout_a), (b, layout_b) = as_stored(stacks.a, True), as_stored(stacks.b, False)
        # Of a bias of one element, either axis will do.
        bias_axis = None if not self.has_bias else 0 if stacks.bias.strides[-2] else 1
        ending = self.ending._replace(bias_axis=bias_axis)
        return Problem(
            c.shape[-2],
            stacks.a.shape[-1],
            c.shape[-1],
            Form(dtype, layout_a, layout_b, rows_aligned(tidy(c)), ending),
            self.card,
            stacks.batch,
            self.has_room,
            starts=(start_of(a, dtype), start_of(b, dtype)),
            pitches=(a.strides[-2], b.strides[-2]),
            c_turned=is_column_major(c) and rows_aligned(tidy(c.transposed)),
        )

    def piece(self, stacks: Stacks) -> Piece:
        problem, rung = self.problem(stacks), KERNELS.get(self.kernel)
        return Piece(stacks, problem, (rung.choose if rung else fastest)(problem))

    def other_ways(self, whole: Piece) -> Iterator[list[Piece]]:
        stacks, problem, (tile, _, seconds, *_) = whole
        if isinstance(tile, Textbook) or self.kernel == "emulated":  # whose times are not modelled
            return
        if isinstance(tile, Ring) and (problem.form.c_aligned or problem.c_turned):
            yield [self.piece(stacks.transposed)]  # so that its choice of widths serves M
        if seconds < SHORT:
            return
        sizes, sides = (problem.m, problem.n), (tile.rows, tile.cols)
        for axis, other in ((-2, -1), (-1, -2)):
            size, side, wave = sizes[axis], sides[axis], self.card.multiprocessors
            beside = ceil_div(sizes[other], sides[other]) * problem.batch
            whole_waves = ceil_div(size, side) * beside // wave * wave // beside * side
            for middle in sorted({whole_waves, size // 64 * 64}):
                if 0 < middle < size:
                    most, strip = (self.piece(self.turned(x)) for x in stacks.cut(axis, middle))
                    yield [most, _started_late(strip)]

    def quickest(self, stacks: Stacks) -> list[Piece]:
        whole = self.piece(stacks)
        other = min(self.other_ways(whole), key=seconds_of, default=[whole])
        return other if seconds_of(other) < WORTHWHILE * whole.choice.seconds else [whole]


def seconds_of(pieces: list[Piece]) -> float:
    return sum(piece.choice.seconds for piece in pieces)


def _started_late(piece: Piece) -> Piece:
    """Or its blocks would crowd into the first SMs that the piece before has left."""
    choice = piece.choice
    if choice.starts_early and not isinstance(choice.tile, Ring):
        choice = choice._replace(seconds=choice.seconds + LATE_START, starts_early=False)
    return piece._replace(choice=choice)
