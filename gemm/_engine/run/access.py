"""Index arrays: make views, and load and store for the active lanes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gemm._engine.run.events import BadIndex, Machine, MemoryAccess
from gemm._engine.run.lanes import Mask, Value, select
from gemm._engine.run.memory import NO_PARENT, Array, ParentIndex, View
from gemm._engine.tracer.log import Action

ZERO, ONE = np.int64(0), np.int64(1)


def _checked(index: Value, size: Value, wraps: bool) -> tuple[Value, Value]:
    """An index that is safe to use, and where it was out of bounds (None: nowhere)."""
    if index.dtype != np.int64:
        wraps = wraps and index.dtype.kind == "i"
        index = index.astype(np.int64)
    # Seen as unsigned a negative index is huge, so one test covers both ends.
    if not size.ndim and (index.view(np.uint64).max() < size if index.ndim else 0 <= index < size):
        return index, None
    if wraps:
        index = np.where(index < 0, index + size, index)
    outside = (index < 0) | (index >= size)
    return np.where(outside, ZERO, index)[()], outside


def _advance(offset: Value, index: Value, stride: Value) -> Value:
    step = index if not stride.ndim and stride == 1 else index * stride
    return step if not offset.ndim and offset == 0 else offset + step


def locate(
    machine: Machine, view: View, indices: Sequence[Value], action: Action, count: int = 0
) -> Iterator[tuple[Array, Value, Mask]]:
    """Each array that is touched, with the offsets and the lanes that are within its bounds.

    A `count` makes it a wide access, which must be aligned and takes no negative index.
    """
    offset, faults = view.offset, []
    if view.parent is not NO_PARENT:
        faults.append((-1, _checked(view.parent.position, view.parent.size, True)[1]))
    for axis, index in enumerate(indices):
        size = view.shape[axis]
        if count and axis == len(indices) - 1:
            size = np.maximum(size - (count - 1), ZERO)
        index, outside = _checked(index, size, not count)
        if outside is not None:
            faults.append((axis, outside))
        offset = _advance(offset, index, view.strides[axis])

    for array, mask in view.parts(machine.mask):
        checks: list[tuple[Any, Value]] = faults
        if count:
            address = offset * view.dtype.itemsize + (array.address - array.start)
            checks = [*faults, (None, address % (count * view.dtype.itemsize) != 0)]
        for axis, outside in checks:
            if outside is not None and (bad := mask & outside).any():
                fault = BadIndex(machine.site, view, array, action, indices, bad, count, axis)
                _drop(machine, fault)
                mask = mask & ~bad
        if not checks or mask.any():
            yield array, offset, mask


def _drop(machine: Machine, fault: BadIndex) -> None:
    if not machine.observers:
        problem = "is misaligned" if fault.axis is None else "is out of bounds"
        raise machine.site.error(f"an access to {fault.array.name} {problem}; gemm.trace says more")
    for observer in machine.observers:
        observer.bad_index(fault)


def load(machine: Machine, view: View, indices: Sequence[Value]) -> Value:
    """One element for each lane, or zero where the index is out of bounds."""
    result = view.dtype.type(0)
    for array, offset, mask in locate(machine, view, indices, "read"):
        if machine.observers:
            announce(machine, MemoryAccess(machine.site, array, "read", view.dtype, offset, mask))
        value = array.buffer.load(machine.batch, view.dtype, offset)
        result = value if mask is machine.mask else select(mask, value, result)
    return result


def load_wide(machine: Machine, view: View, indices: Sequence[Value], count: int) -> list[Value]:
    results = [view.dtype.type(0)] * count
    for array, offset, mask in locate(machine, view, indices, "read", count):
        announce(
            machine, MemoryAccess(machine.site, array, "read", view.dtype, offset, mask, count)
        )
        for i in range(count):
            value = array.buffer.load(machine.batch, view.dtype, offset + i)
            results[i] = value if mask is machine.mask else select(mask, value, results[i])
    return results


def store(
    machine: Machine,
    view: View,
    indices: Sequence[Value],
    values: Sequence[Value],
    wide: bool = False,
    copying: bool = False,
) -> list[MemoryAccess]:
    """Write `values` to neighbouring elements. Of several lanes with one index, the last wins."""
    count, accesses = len(values), []
    machine.changes += 1
    for array, offset, mask in locate(machine, view, indices, "write", count if wide else 0):
        if machine.observers:
            access = MemoryAccess(
                machine.site, array, "write", view.dtype, offset, mask, count, values
            )
            access.copying = copying
            accesses.append(access)
            announce(machine, access)
        array.stored = True
        machine.signals += array.buffer in machine.flags
        for i, value in enumerate(values):
            array.buffer.store(machine.batch, offset + i if i else offset, value, mask)
    return accesses


def announce(machine: Machine, access: MemoryAccess) -> None:
    for observer in machine.observers:
        observer.access(access)


def slice_bounds(bounds: Sequence[Value], size: Value) -> tuple[Value, Value, Value]:
    """A slice's first index, step and length, by Python's rules."""
    start, stop, step = (None if bound is None else bound.astype(np.int64) for bound in bounds)
    step = ONE if step is None else step
    backward = step < 0
    lowest, highest = ZERO - backward, size - backward

    def clamp(bound: Value, if_backward: Value, if_forward: Value) -> Value:
        if bound is None:
            return select(backward, if_backward, if_forward)
        return np.minimum(np.maximum(select(bound < 0, bound + size, bound), lowest), highest)

    start, stop = clamp(start, highest, lowest), clamp(stop, lowest, highest)
    return start, step, steps_between(start, stop, step)


def steps_between(start: Value, stop: Value, step: Value) -> Value:
    """`len(range(start, stop, step))`."""
    return np.maximum(-((start - stop) // step), ZERO)


def subview(view: View, indices: Sequence[Any]) -> View:
    """`view[indices]`, where each is an integer or a slice's three bounds."""
    offset, parent = view.offset, view.parent
    shape, strides = [], []
    for axis, index in enumerate(indices):
        size, stride = view.shape[axis], view.strides[axis]
        if isinstance(index, tuple):
            start, step, length = slice_bounds(index, size)
            offset = _advance(offset, start, stride)
            shape.append(length)
            strides.append(stride * step)
        else:
            safe, outside = _checked(index, size, True)
            offset = _advance(offset, safe, stride)
            if outside is not None and outside.any():
                new = (np.int64(axis), index.astype(np.int64), size)
                parent = ParentIndex(
                    *(select(outside, a, b) for a, b in zip(new, parent, strict=True))
                )
    rest = len(indices)
    shape, strides = [*shape, *view.shape[rest:]], [*strides, *view.strides[rest:]]
    return View(view.array, view.dtype, offset, tuple(shape), tuple(strides), parent)
