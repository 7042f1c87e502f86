"""An array as C++ has it: a pointer, and the sizes and strides that turn indices into an offset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from gemm._engine.cuda_cpp.arithmetic import address_of, binary, cast, clamp, compare, select
from gemm._engine.cuda_cpp.code import (
    ATOM,
    ONE,
    ZERO,
    CppExpr,
    call,
    made,
    prefix,
    type_name,
    whole,
)
from gemm._engine.cuda_cpp.ranges import MAX_SIZE
from gemm._engine.frontend.promotion import INT64

plus, minus, times = (partial(binary, symbol) for symbol in "+-*")


def packed_strides(shape: Sequence[CppExpr]) -> tuple[CppExpr, ...]:
    """Those of a row-major array."""
    each = (reduce(times, shape[axis + 1 :], ONE) for axis in range(len(shape)))
    return tuple(stride.within(0, MAX_SIZE) for stride in each)


def wrapped(index: CppExpr, size: CppExpr) -> CppExpr:
    """Python counts a negative index from the end."""
    if index.low >= 0:
        return cast(index, INT64) if index.high < 2**63 else index
    if index.high < 0:
        return minus(size, whole(-index.value)) if index.value else plus(size, index)
    return call("wrap", INT64, index, size).within(index.low, max(index.high, size.high))


def _slice(bounds: Sequence[CppExpr | None], size: CppExpr) -> tuple[CppExpr, CppExpr, CppExpr]:
    """A slice's first index, step and length, by Python's rules."""
    start, stop, step = (bound and cast(bound, INT64) for bound in bounds)
    step = step or ONE
    backward = compare("<", step, ZERO)
    lowest, highest = select(backward, whole(-1), ZERO), select(backward, minus(size, ONE), size)

    def place(bound: CppExpr | None, if_backward: CppExpr, if_forward: CppExpr) -> CppExpr:
        if bound is None:
            return select(backward, if_backward, if_forward)
        inside = wrapped(bound, size)
        inside = inside if bound.high <= 0 <= step.low else clamp("min", inside, highest)
        return clamp("max", inside, lowest)

    def count(first: CppExpr, end: CppExpr, stride: CppExpr) -> CppExpr:
        span = size if start is stop is None else clamp("max", minus(end, first), ZERO)
        return span if stride.value == 1 else binary("/", plus(span, minus(stride, ONE)), stride)

    first, end = place(start, highest, lowest), place(stop, lowest, highest)
    length = select(backward, count(end, first, minus(ZERO, step)), count(first, end, step))
    return first, step, length.within(0, size.high)


@dataclass(frozen=True)
class PointerView:
    """If `nested`, `base` is an array of arrays, and `offset` counts along its first axis."""

    base: CppExpr
    dtype: np.dtype
    shape: tuple[CppExpr, ...]
    strides: tuple[CppExpr, ...]
    offset: CppExpr = ZERO
    nested: bool = False
    holders: tuple[Any, ...] = ()  # the variables that a store through it writes through

    def flattened(self) -> "PointerView":
        if not self.nested:
            return self
        first = address_of(self.element([ZERO] * len(self.shape)))
        return replace(self, base=first, offset=ZERO, nested=False)

    def _at(self, offset: CppExpr) -> CppExpr:
        return made(f"{self.base.at(ATOM)}[{offset}]", self.dtype, self.base, offset)

    @property
    def pointer(self) -> CppExpr:
        return self.base if self.offset.value == 0 else address_of(self._at(self.offset))

    def as_type(self, dtype: np.dtype) -> "PointerView":
        flat = self.flattened()
        if dtype == self.dtype:
            return flat
        base = prefix(f"({type_name(dtype)}*)", flat.pointer, None)
        return replace(flat, base=base, dtype=dtype, offset=ZERO)

    def element(self, indices: Sequence[CppExpr], wraps: bool = True) -> CppExpr:
        places = [*map(wrapped, indices, self.shape)] if wraps else indices
        if self.nested:
            first = self._at(plus(self.offset, places[0]))
            return made(
                f"{first}{''.join(f'[{i}]' for i in places[1:])}", self.dtype, first, *places
            )
        if len(places) > 2 and [*map(str, self.strides)] == [*map(str, packed_strides(self.shape))]:
            offset = ZERO
            for place, size in zip(places, self.shape, strict=True):
                offset = plus(times(offset, size), place)
            return self._at(plus(self.offset, offset))
        return self._at(reduce(plus, map(times, places, self.strides), self.offset))

    def part(self, indices: Sequence[Any]) -> "PointerView":
        """`view[indices]`, where each is an integer or a slice's three bounds."""
        if self.nested and indices and isinstance(indices[0], CppExpr):
            row = self._at(plus(self.offset, wrapped(indices[0], self.shape[0])))
            rest = self.shape[1:], self.strides[1:], ZERO, len(self.shape) > 2, self.holders
            return PointerView(row, self.dtype, *rest).part(indices[1:])
        if not indices:
            return self
        flat, shape, strides = self.flattened(), [], []
        offset = flat.offset
        for index, size, stride in zip(indices, self.shape, self.strides, strict=False):
            if isinstance(index, CppExpr):
                first = wrapped(index, size)
            else:
                first, step, length = _slice(index, size)
                shape.append(length)
                strides.append(times(stride, step))
            offset = plus(offset, times(first, stride))
        shape += self.shape[len(indices) :]
        strides += self.strides[len(indices) :]
        return replace(flat, offset=offset, shape=tuple(shape), strides=tuple(strides))

    def mark_written(self) -> None:
        for holder in self.holders:
            holder.written = True
