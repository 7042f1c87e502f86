"""Device arrays, with the methods of Numba's real `DeviceNDArray` and no others."""

import ctypes
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from gemm._host import copies, recording
from gemm._host.memory import Allocation, Region
from gemm._host.ranges import address, bounds
from gemm._host.streams import Work

ON_HOST = "Its elements are on the GPU: call .copy_to_host() for a NumPy array, or write a kernel."
NEEDS_COPY = "this needs a copy, and a device array makes none"
FRESH_BYTES = 1 << 20  # from this size, a new array's pages often come fresh from the system
OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"


def array_interface(view: np.ndarray, stream: Any = 0) -> dict[str, Any]:
    return {
        "shape": view.shape,
        "strides": None if view.flags.c_contiguous else view.strides,
        "data": (address(view) if view.size else 0, False),
        "typestr": view.dtype.str,
        "stream": int(stream or 0) or None,
        "version": 3,
    }


def region_of(array: Any) -> Region:
    return array._region if isinstance(array, DeviceNDArray) else Region.on_host(array)


def spanning(shape: Any, dtype: Any, strides: Any) -> tuple[np.ndarray, np.ndarray]:
    """Zeroed bytes, and an array of this layout that spans them."""
    if np.dtype(dtype).hasobject:
        raise TypeError("an array of Python objects cannot go to the GPU")
    reach = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    before = 0 if 0 in shape else -sum(min(step, 0) for step in reach)
    size = 0 if 0 in shape else sum(map(abs, reach)) + np.dtype(dtype).itemsize
    memory = np.zeros(size, np.uint8)
    return memory, np.ndarray(shape, dtype, memory, before, strides)


def packed_strides(shape: tuple[int, ...], itemsize: int, order: str) -> tuple[int, ...]:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    direction, strides = -1 if order == "C" else 1, []
    for size in shape[::direction]:
        strides.append(itemsize)
        itemsize *= size
    return tuple(strides[::direction])


class DeviceNDArray:
    """An array in the GPU's memory."""

    __cuda_memory__ = __cuda_ndarray__ = True
    _launched = False  # Numba works out an array's type and layout at its first launch

    @recording.library
    def __init__(
        self, shape: Any, strides: Any, dtype: Any, stream: Any = 0, gpu_data: Any = None
    ) -> None:
        shape, strides = (tuple(np.atleast_1d(sizes).tolist()) for sizes in (shape, strides))
        if gpu_data is None:
            memory, view = spanning(shape, dtype, strides)
            self._region = Region(view, Allocation(memory, written=False))
            recording.note("allocate", "device memory", bytes=len(memory))
        else:
            memory, offset = gpu_data.allocation.bytes, address(gpu_data.view)
            view = np.ndarray(shape, dtype, memory, offset - address(memory), strides)
            self._region = Region(view, gpu_data.allocation)
        self.stream = stream

    @classmethod
    def _over(cls, region: Region, stream: Any = 0) -> Any:
        array = object.__new__(cls)
        array._region, array.stream = region, stream
        return array

    def _viewing(self, view: np.ndarray, stream: Any) -> "DeviceNDArray":
        return DeviceNDArray._over(self._region._replace(view=view), stream)

    # Its layout

    shape = property(operator.attrgetter("_region.view.shape"))
    strides = property(operator.attrgetter("_region.view.strides"))
    dtype = property(operator.attrgetter("_region.view.dtype"))
    ndim = property(operator.attrgetter("_region.view.ndim"))
    size = property(operator.attrgetter("_region.view.size"))
    nbytes = property(operator.attrgetter("_region.view.nbytes"))
    gpu_data = property(operator.attrgetter("_region"))

    @property
    def alloc_size(self) -> int:
        low, high = bounds(self._region.view)
        return high - low

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.__cuda_array_interface__["data"][0])

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return array_interface(self._region.view, self.stream)

    def is_c_contiguous(self) -> bool:
        return self._region.view.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._region.view.flags.f_contiguous

    def __len__(self) -> int:
        return self.shape[0]

    def as_cuda_arg(self) -> Region:
        return self._region

    def get_ipc_handle(self) -> Any:
        raise NotImplementedError("only a GPU can share its memory with another process")

    # Copies

    @recording.library
    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        if ary.size == 0:
            return
        copies.require_contiguous(self._region.view)
        target, source = copies.without_repeats(self._region.view), region_of(ary)
        values = copies.without_repeats(source.view)
        if isinstance(ary, DeviceNDArray):
            copies.require_contiguous(values)
        elif not values.flags[order := "C" if target.flags.c_contiguous else "F"]:
            source = Region(values := np.array(values, order=order), None)  # type: ignore[call-overload]
        copies.require_alike(target, values)
        source = source._replace(view=values.reshape(target.shape))
        into = self._region._replace(view=target)
        copies.copy(into, source, stream or self.stream, "a copy to the device")

    @recording.library
    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> Any:
        if any(stride < 0 for stride in self.strides):
            raise NotImplementedError(
                f"a copy to the host takes no negative strides: {self.strides}"
            )
        if ary is None:
            ary = spanning(self.shape, self.dtype, self.strides)[1]
            if ary.nbytes >= FRESH_BYTES:
                recording.note("allocate", "new pages", bytes=ary.nbytes, hidden=True)
        target = region_of(ary)
        copies.require_alike(self._region.view, target.view)
        target = target._replace(view=target.view.reshape(self.shape))
        copies.copy(target, self._region, stream or self.stream, "a copy to the host")
        return ary

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError(f"a device array has no view on the host. {ON_HOST}")
        return np.asarray(self.copy_to_host(), dtype)

    def __copy__(self) -> "DeviceNDArray":
        return self.bind(self.stream)

    def __reduce__(self) -> Any:
        raise TypeError(f"a device array cannot be pickled or deep-copied. {ON_HOST}")

    @property
    def T(self) -> "DeviceNDArray":
        return self.transpose()

    @recording.library
    def transpose(self, axes: Any = None) -> "DeviceNDArray":
        """A copy, unlike NumPy's."""
        if axes and tuple(axes) == tuple(range(self.ndim)):
            return self
        if self.ndim != 2:
            raise NotImplementedError("only a 2-D device array can be transposed")
        if axes is not None and set(axes) != {0, 1}:
            raise ValueError(f"invalid axes list {axes!r}")
        source = self._region._replace(view=self._region.view.T)
        strides = packed_strides(source.view.shape, self.dtype.itemsize, "C")
        result = DeviceNDArray(source.view.shape, strides, self.dtype, self.stream)
        copies.by_kernel(result._region, source, Work("a transpose", self.stream))
        return result

    # Views

    def bind(self, stream: Any = 0) -> "DeviceNDArray":
        return self._over(self._region, stream)

    def split(self, section: int, stream: Any = 0) -> Iterator["DeviceNDArray"]:
        if self.ndim != 1 or self.strides[0] != self.dtype.itemsize:
            raise ValueError("only a contiguous 1-D device array can be split")
        for start in range(0, self.size, section):
            yield self.getitem(slice(start, start + section), stream)

    def squeeze(self, axis: Any = None, stream: Any = 0) -> "DeviceNDArray":
        return self._viewing(self._region.view.squeeze(axis), stream or self.stream)

    def view(self, dtype: Any) -> "DeviceNDArray":
        if np.dtype(dtype).itemsize != self.dtype.itemsize and not self.is_c_contiguous():
            raise ValueError("to change to a dtype of another size, it must be C-contiguous")
        return self._viewing(self._region.view.view(np.dtype(dtype)), self.stream)

    def reshape(self, *newshape: Any, order: str = "C") -> "DeviceNDArray":
        """Like Numba's, this reads the same bytes in the given order, and forgets the stream."""
        if len(newshape) == 1 and isinstance(newshape[0], tuple | list):
            newshape = tuple(newshape[0])
        view = self._region.view
        if newshape == self.shape:
            return self._viewing(view, 0)
        if not view.flags.forc:
            raise NotImplementedError(NEEDS_COPY)
        chosen: Any = "F" if order == "A" and view.flags.f_contiguous else order.replace("A", "C")
        return self._viewing(view.ravel("K").reshape(newshape, order=chosen), 0)

    def ravel(self, order: str = "C", stream: Any = 0) -> "DeviceNDArray":
        if order not in ("C", "F", "A"):
            raise ValueError(f"order must be 'C', 'F' or 'A', not {order!r}")
        if not self._region.view.flags["FORC" if order == "A" else order]:  # type: ignore[index]
            raise NotImplementedError(NEEDS_COPY)
        return self._viewing(self._region.view.ravel("K"), stream or self.stream)

    # Elements

    def _select(self, item: Any) -> np.ndarray:
        indices = item if isinstance(item, tuple) else (item,)
        if not all(isinstance(index, int | np.integer | slice) for index in indices):
            raise TypeError(f"only integers and slices can index a device array. {ON_HOST}")
        return self._region.view[(*(i if isinstance(i, slice) else int(i) for i in indices), ...)]

    @recording.library
    def getitem(self, item: Any, stream: Any = 0) -> Any:
        part = self._viewing(self._select(item), stream or self.stream)
        recording.note("python", "slice" if part.ndim else "element")
        if part.ndim:
            return part
        if part.dtype.names:
            return DeviceRecord._over(part._region, part.stream)
        return part.copy_to_host()[()]

    @recording.library
    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        target, stream = self._region._replace(view=self._select(key)), stream or self.stream
        source = region_of(value if isinstance(value, DeviceNDArray) else np.asarray(value))
        if source.view.ndim > target.view.ndim:
            raise ValueError(
                f"cannot assign a {source.view.ndim}-D array to a {target.view.ndim}-D one"
            )
        np.broadcast_to(source.view, target.view.shape)  # which raises before anything is noted
        recording.note("python", "assignment")
        if not isinstance(value, DeviceNDArray):
            recording.note("allocate", "device memory", bytes=source.view.nbytes)
            recording.note_copy(recording.TO_DEVICE, stream, source.view, asynchronous=bool(stream))
        with np.errstate(all="ignore"):
            copies.by_kernel(target, source, work := Work("an assignment", stream))
        if not stream:
            recording.note("wait")
            work.wait()

    def __getitem__(self, item: Any) -> Any:
        return self.getitem(item)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.setitem(key, value)

    # What NumPy's arrays have, and it lacks

    def __getattr__(self, name: str) -> Any:
        hint = f" {ON_HOST}" if hasattr(np.ndarray, name) else ""
        raise AttributeError(f"a device array has no attribute {name!r}.{hint}")

    def _no_arithmetic(self, other: Any = None) -> Any:
        if isinstance(other, np.ndarray | np.generic):  # NumPy copies it to the host, as on a GPU
            return NotImplemented
        raise TypeError(f"a device array has no arithmetic. {ON_HOST}")


for _name in f"{OPERATORS} r{OPERATORS.replace(' ', ' r')} lt le gt ge neg pos abs invert".split():
    setattr(DeviceNDArray, f"__{_name}__", DeviceNDArray._no_arithmetic)


class DeviceRecord(DeviceNDArray):
    """One element of an array of records. Its fields' names index it."""

    def _select(self, item: Any) -> np.ndarray:
        return self._region.view[item]
