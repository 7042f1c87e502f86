"""The memory model: bytes, the named arrays that lie in them, and the views that a kernel holds."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.run.capacity import require_memory
from gemm._engine.run.lanes import EVERY, Batch, Mask, Value, select
from gemm._engine.tracer.log import Space


class Buffer:
    """Bytes that one or more arrays share. Offsets count elements of the dtype in use."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.cell = 8  # the checks watch pieces of this many bytes
        self.writable = False  # some line may write it
        self.needs_saving = False  # before it is written
        self.bytes = np.zeros(0, np.uint8)
        self.unwritten: Buffer | None = None  # its twin: not zero where nothing has written yet

    def typed(self, dtype: np.dtype) -> np.ndarray:
        return self.bytes.view(dtype)

    def start(self, batch: Batch) -> None:
        """Make ready for the next batch."""

    def save(self, dtype: np.dtype, places: np.ndarray) -> None:
        """These elements of `typed(dtype)` are about to be written."""

    def position(self, batch: Batch, dtype: np.dtype, offset: Value) -> Value:
        """Where each lane's element lies in `typed(dtype)`."""
        return offset

    def load(self, batch: Batch, dtype: np.dtype, offset: Value) -> Value:
        return self.typed(dtype).take(self.position(batch, dtype, offset), mode="clip")

    def store(self, batch: Batch, offset: Value, value: Value, mask: Mask) -> None:
        position = self.position(batch, value.dtype, offset)
        places = batch.pick(position, mask)
        self.save(value.dtype, places)
        self.typed(value.dtype)[places] = batch.pick(value, mask)
        if self.unwritten:
            self.unwritten.typed(value.dtype)[places] = 0


class GlobalBuffer(Buffer):
    """One copy for the whole launch."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        require_memory(size)
        self.bytes = np.zeros(_padded(size), np.uint8)


class InPlaceBuffer(Buffer):
    """A large argument's own memory. An undo log costs a small launch less than a copy would."""

    def __init__(self, memory: np.ndarray, unwritten: np.ndarray | None = None) -> None:
        super().__init__(len(memory))
        self.bytes = memory
        self.unwritten = None if unwritten is None else InPlaceBuffer(unwritten)
        self._log: list[tuple[np.ndarray, Any, np.ndarray]] = []
        self.needs_saving = True
        self._room = self.size // 8  # past this, one copy of everything is cheaper

    def typed(self, dtype: np.dtype) -> np.ndarray:
        return self.bytes[: self.size - self.size % dtype.itemsize].view(dtype)

    def save(self, dtype: np.dtype, places: np.ndarray) -> None:
        if not self.needs_saving:
            return
        self._room -= 8 * places.size + 256
        self.needs_saving = self._room >= 0
        for buffer in filter(None, (self, self.unwritten)):
            memory, part = (buffer.bytes, ...) if self._room < 0 else (buffer.typed(dtype), places)
            self._log.append((memory, part if part is ... else part.copy(), memory[part].copy()))

    def restore(self) -> None:
        for memory, places, values in reversed(self._log):
            memory[places] = values


class SharedBuffer(Buffer):
    """One copy for each block."""

    def __init__(self, size: int, dynamic: bool = False) -> None:
        super().__init__(size)
        self.dynamic = dynamic  # the launch gave its size

    def start(self, batch: Batch) -> None:
        self.bytes = np.zeros(batch.blocks * _padded(self.size), np.uint8)

    def position(self, batch: Batch, dtype: np.dtype, offset: Value) -> Value:
        return offset + batch.row * (_padded(self.size) // dtype.itemsize)

    def load(self, batch: Batch, dtype: np.dtype, offset: Value) -> Value:
        if offset.ndim and len(offset) > 1:
            return super().load(batch, dtype, offset)
        return self.typed(dtype).reshape(batch.blocks, -1).take(offset.ravel(), 1, mode="clip")


class LocalBuffer(Buffer):
    """One copy for each thread, laid out so that an element's lanes are neighbours."""

    def start(self, batch: Batch) -> None:
        self.bytes = np.zeros(self.size * batch.blocks * batch.threads, np.uint8)

    def position(self, batch: Batch, dtype: np.dtype, offset: Value) -> Value:
        return (offset * batch.blocks + batch.row) * batch.threads + batch.thread

    def load(self, batch: Batch, dtype: np.dtype, offset: Value) -> Value:
        if offset.ndim:
            return super().load(batch, dtype, offset)
        return self.typed(dtype).reshape(-1, *batch.shape)[offset].copy()

    def store(self, batch: Batch, offset: Value, value: Value, mask: Mask) -> None:
        if offset.ndim:
            super().store(batch, offset, value, mask)
        elif mask is EVERY:
            self.typed(value.dtype).reshape(-1, *batch.shape)[offset] = value
        else:
            np.copyto(self.typed(value.dtype).reshape(-1, *batch.shape)[offset], value, where=mask)


def _padded(size: int) -> int:
    return size // 16 * 16 + 16


@dataclass(eq=False)
class Array:
    """An argument or a declared array, under the name that the user gave it."""

    name: str
    space: Space
    shape: tuple[int, ...]
    dtype: np.dtype
    buffer: Buffer = field(repr=False)
    strides: tuple[int, ...] = ()  # in elements; row-major if not given
    start: int = 0  # its first element's byte in the buffer
    address: int = 0  # that element's address on the modelled GPU
    alignment: int = 0
    read_only: bool = False
    stored: bool = False  # the kernel has written it

    def __post_init__(self) -> None:
        axes = range(len(self.shape))
        self.strides = self.strides or tuple(math.prod(self.shape[axis + 1 :]) for axis in axes)

    def view(self) -> "View":
        offset = np.int64(self.start // self.dtype.itemsize)
        shape, strides = (tuple(map(np.int64, sizes)) for sizes in (self.shape, self.strides))
        return View(self, self.dtype, offset, shape, strides)

    def elements(self, places: Any) -> np.ndarray:
        """The index, along a new last axis, of the element at each of these bytes of the buffer."""
        rest = (np.asarray(places) - self.start) // self.dtype.itemsize
        rest = rest - sum(
            min(0, s * (n - 1)) for n, s in zip(self.shape, self.strides, strict=True)
        )
        index = np.zeros((*rest.shape, len(self.shape)), np.int64)
        for axis in sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis])):
            size, stride = self.shape[axis], self.strides[axis]
            if size > 1 and stride:
                steps = np.minimum(rest // abs(stride), size - 1)
                rest = rest - steps * abs(stride)
                index[..., axis] = steps if stride > 0 else size - 1 - steps
        return index


class ArrayChoice(NamedTuple):
    """Different arrays in different lanes, as after `source = a if i % 2 else b`."""

    arrays: tuple[Array, ...]
    which: Value


class ParentIndex(NamedTuple):
    """The index that made a view, such as `a[row]`. Only using the view makes it a fault."""

    axis: Value
    position: Value
    size: Value


NO_PARENT = ParentIndex(np.int64(0), np.int64(0), np.int64(1))


@dataclass(slots=True, eq=False)
class View:
    """An array as a kernel holds it. The offset, sizes and strides may differ from lane to lane."""

    array: Array | ArrayChoice
    dtype: np.dtype
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]
    parent: ParentIndex = NO_PARENT

    def parts(self, mask: Mask) -> list[tuple[Array, Mask]]:
        """Each array that it views, with the active lanes for which it does."""
        if isinstance(self.array, Array):
            return [(self.array, mask)]
        every = [(a, mask & (self.array.which == i)) for i, a in enumerate(self.array.arrays)]
        return [(array, part) for array, part in every if part.any()]


def merge(mask: Mask, chosen: Any, other: Any) -> Any:
    """One run-time value that is `chosen` in the lanes of `mask` and `other` in the rest."""
    if chosen is other or other is None:
        return chosen
    if chosen is None:
        return other
    if isinstance(chosen, tuple):
        return tuple(merge(mask, a, b) for a, b in zip(chosen, other, strict=True))
    if not isinstance(chosen, View):
        return select(mask, chosen, other)
    array = chosen.array
    if array is not other.array:
        a, b = (
            v if isinstance(v, ArrayChoice) else ArrayChoice((v,), 0) for v in (array, other.array)
        )
        arrays = tuple(dict.fromkeys(a.arrays + b.arrays))
        renumbered = np.array([arrays.index(one) for one in b.arrays])[b.which]
        array = ArrayChoice(arrays, np.where(mask, a.which, renumbered))
    parent = chosen.parent
    if parent is not other.parent:
        parent = ParentIndex(*merge(mask, parent, other.parent))
    offset, shape, strides = merge(
        mask,
        (chosen.offset, chosen.shape, chosen.strides),
        (other.offset, other.shape, other.strides),
    )
    return View(array, chosen.dtype, offset, shape, strides, parent)
