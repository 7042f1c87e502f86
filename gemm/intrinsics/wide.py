"""16-byte loads and stores, and ways to steer the compiler."""

from typing import Any

import numpy as np

from gemm.intrinsics.base import Index, Intrinsic, Lanes


def _neighbours(index: Index, count: int) -> list[tuple[int, ...]]:
    *outer, first = index if isinstance(index, tuple) else (index,)
    if min((*outer, first)) < 0:
        raise IndexError(f"a wide access takes no negative index, but got {index}")
    return [(*outer, first + offset) for offset in range(count)]


class _Load(Intrinsic):
    """`load4(array, index)`: the element at `index` and the next three, as four float32.

    The first must lie on a 16-byte boundary (8-byte, in an array of 16-bit floats). PTX: `ld.v4`.
    `load2` reads two float64.
    """

    def __init__(self, count: int, *takes: str) -> None:
        self.name, self.count, self.takes = f"load{count}", count, takes
        self.real = np.dtype(takes[0]).type
        self.returns = (self.real,) * count

    def _check(self, dtype: Any) -> None:
        if str(dtype) not in self.takes:
            raise TypeError(f"{self.name} needs an array of {' or '.join(self.takes)}, not {dtype}")

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        array, index = args
        self._check(array.dtype)
        return tuple(self.real(array[element]) for element in _neighbours(index, self.count))

    def trace(self, lanes: Lanes, *args: Any) -> tuple[np.ndarray, ...]:
        array, index = args
        self._check(array.dtype)
        return tuple(x.astype(self.real, copy=False) for x in lanes.load(array, index, self.count))

    def lower(self, emit: Any, *args: Any) -> Any:
        array, index = args
        self._check(array.type.dtype)
        return emit.load_floats(array, index, self.count, self.real)


class _Store(Intrinsic):
    """`store4(array, index, values)`, `store2(...)`: write a tuple of neighbours in one access.

    The first must lie on a multiple of the access's size. PTX: `st.v4` or `st.v2`.
    """

    def __init__(self, count: int) -> None:
        self.name = f"store{count}"
        self.count = count

    def _check(self, length: int) -> None:
        if length != self.count:
            raise TypeError(f"{self.name} takes a tuple of {self.count} values, not {length}")

    def __call__(self, *args: Any) -> None:
        array, index, values = args
        self._check(len(values))
        for element, value in zip(_neighbours(index, self.count), values, strict=True):
            array[element] = value

    def trace(self, lanes: Lanes, *args: Any) -> None:
        array, index, values = args
        self._check(len(values))
        lanes.store(array, index, values)

    def lower(self, emit: Any, *args: Any) -> None:
        array, index, values = args
        self._check(len(values.type))
        emit.store_vector(array, index, values)


class _Unrolled(Intrinsic):
    """`for i in unrolled(n)`: `range(n)`, with the loop written out n times by the compiler.

    It is CUDA C's `#pragma unroll`. `n` must be a constant.
    """

    name = "unrolled"
    returns = range

    def __call__(self, *args: Any) -> range:
        (count,) = args
        return range(count)

    def lower(self, emit: Any, *args: Any) -> Any:
        (count,) = args
        return emit.unrolled_range(count)

    def __reduce__(self) -> str:  # the engine knows it by its identity
        return self.name


class _PinLoads(Intrinsic):
    """`pin_loads()`: keep the compiler from moving earlier loads past this line.

    It changes no result. A whole warp must reach it: its PTX is a warp barrier, which is free.
    Without it, the assembler may move a load down to its first use, and undo double buffering.
    """

    name = "pin_loads"

    def __call__(self, *args: Any) -> None:
        pass

    def trace(self, lanes: Lanes, *args: Any) -> None:
        lanes.require_whole_warps()

    def lower(self, emit: Any, *args: Any) -> None:
        emit.asm("bar.warp.sync 0xffffffff;")


class _PinIndex(Intrinsic):
    """`pin_index(i)`: `uint32(i)`, worked out once and then held in a register.

    To save that register, the compiler might otherwise repeat the arithmetic inside a loop.
    """

    name = "pin_index"
    returns = np.uint32

    def __call__(self, *args: Any) -> int:
        (index,) = args
        return int(index) % 2**32

    def trace(self, lanes: Lanes, *args: Any) -> Any:
        (index,) = args
        return index.astype(np.uint32)

    def lower(self, emit: Any, *args: Any) -> Any:
        (index,) = args
        return emit.asm("mov.b32 $0, $1;", outputs="r", r1=index)[0]


load2 = _Load(2, "float64")
load4 = _Load(4, "float32", "float16", "bfloat16")
pin_index = _PinIndex()
pin_loads = _PinLoads()
store2 = _Store(2)
store4 = _Store(4)
unrolled = _Unrolled()
