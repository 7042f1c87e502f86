"""Values as JSON, and back. Decoding trusts nothing: it builds data, and calls none of it."""

import base64
import collections
import dataclasses
import enum
import functools
import importlib
import math
import numbers
import pkgutil
import reprlib
from collections.abc import Callable
from fractions import Fraction
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from gemm import intrinsics
from gemm._engine.rules.names import STAND_ALONE, _as_cuda_name
from gemm._numba import cuda

# Both processes have these, so what a kernel takes from them travels by name.
LIBRARIES = "builtins math cmath operator ml_dtypes numpy numba numba.cuda numba.cuda.random"
LARGEST = 2**4000  # arithmetic on far larger integers could take the judge any time
COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}


@functools.cache
def library() -> dict[str, Any]:
    """Functions, types and intrinsics. It holds no module."""
    names = LIBRARIES.split()
    names += [f"{intrinsics.__name__}.{m.name}" for m in pkgutil.iter_modules(intrinsics.__path__)]
    names.remove(f"{intrinsics.__name__}.lowering")  # which needs the compiler
    modules = {name: importlib.import_module(name) for name in names} | {"types": numba.types}
    return {"...": ...} | {
        f"{home}.{name}": value
        for home, module in modules.items()
        for name, value in vars(module).items()
        if callable(value) and not name.startswith("_")
    }


class Opaque:
    """Stands for a value that cannot travel, so that a verdict can still say what it was."""

    shown = ""

    def __repr__(self) -> str:
        return self.shown


def encode(value: Any, other: Callable[[Any], Any] = lambda _: None) -> Any:
    """`other` may give the encoding of anything that is not data, or else None."""
    again = functools.partial(encode, other=other)
    if isinstance(value, enum.Enum):
        return ["member", again(type(value)), value.name]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        content = base64.b64encode(value.tobytes()).decode()
        shape = value.shape if isinstance(value, np.ndarray) else None
        return ["array", value.dtype.name, shape, content]
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, numbers.Integral):
        return ["int", hex(max(-LARGEST, min(int(value), LARGEST)))]
    if isinstance(value, numbers.Rational):
        return ["fraction", again(value.numerator), again(value.denominator)]
    if isinstance(value, complex):
        return ["complex", value.real, value.imag]
    if isinstance(value, np.dtype) and value.names is None:
        return ["dtype", value.name]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ["record", type(value).__name__, value._fields, [*map(encode, value)]]
    if type(value) in COLLECTIONS.values():
        return [type(value).__name__, [*map(again, value)]]
    if isinstance(value, range):
        return ["range", value.start, value.stop, value.step]
    if isinstance(value, dict):
        return ["dict", [*map(again, value.items())]]
    if isinstance(value, enum.EnumType):
        members: Any = value.__members__
        values = {name: encode(member.value) for name, member in members.items()}
        return ["enum", value.__name__, issubclass(value, int), values]
    if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
        return ["record type", value.__name__, value._fields]
    if part := _as_cuda_name(value):
        return ["cuda", part.path]
    if name := next((name for name, known in library().items() if known is value), None):
        return ["library", name]
    shown = value.__name__ if isinstance(value, FunctionType) else reprlib.repr(value)
    return other(value) or ["opaque", type(value).__name__, shown]


def encode_input(value: Any, callback: Callable[[Any], Any]) -> Any:
    """An argument for a formula, which may also be a dataclass or a function to call back."""

    def other(thing: Any) -> Any:
        if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
            names = [field.name for field in dataclasses.fields(thing)]
            items = [encode(getattr(thing, name), other) for name in names]
            return ["record", type(thing).__name__, names, items]
        if callable(thing):
            return ["callback", callback(thing)]
        raise TypeError(f"a {type(thing).__name__} cannot be sent to a student's process")

    return encode(value, other)


@functools.lru_cache
def _record_type(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def _dtype(name: str) -> np.dtype:
    if not name.isalnum() or np.dtype(name).hasobject or np.dtype(name).itemsize > 32:
        raise ValueError("not a type of number")
    return np.dtype(name)


def decode(data: Any, other: Callable[[Any], Any] | None = None) -> Any:
    """`other` decodes what `encode`'s encoded. Whatever is malformed raises an exception.

    A record or an enumeration gets no `other`: a function there could pass for a method.
    """
    again = functools.partial(decode, other=other)
    match data:
        case None | bool() | float() | str():
            return data
        case ["int", str(digits)] if len(digits) <= len(hex(-LARGEST)):
            return int(digits, 16)
        case ["fraction", ["int", _] as above, ["int", _] as below]:
            return Fraction(again(above), again(below))
        case ["complex", float(real), float(imaginary)]:
            return complex(real, imaginary)
        case ["array", str(dtype), shape, str(content)]:
            array = np.frombuffer(base64.b64decode(content), _dtype(dtype))
            if not array.size and math.prod(filter(None, shape)) > 1000:
                raise ValueError("not an array")  # NumPy would make a list for each row
            return array[0] if shape is None else array.reshape(shape).copy()
        case ["dtype", str(dtype)]:
            return _dtype(dtype)
        case [str(kind), list(items)] if kind in COLLECTIONS:
            return COLLECTIONS[kind](map(again, items))
        case ["range", int(start), int(stop), int(step)]:
            return range(start, stop, step)
        case ["dict", list(pairs)]:
            return dict(map(again, pairs))
        case ["record type", str(name), list(fields)]:
            return _record_type(name, tuple(fields))
        case ["record", str(name), list(fields), list(items)]:
            return _record_type(name, tuple(fields))(*map(_inert, items))
        case ["enum", str(name), bool(whole), dict(members)]:
            pairs = [(key, _inert(x)) for key, x in members.items() if not key.startswith("_")]
            return _enum_type(name, whole, tuple(pairs))
        case ["member", ["enum", *_] as kind, str(name)]:
            return again(kind)[name]
        case ["cuda", list(path)] if other:  # only those parts for which the engine has a model
            if path and path[0] in STAND_ALONE and not hasattr(cuda, path[0]):
                importlib.import_module(f"numba.cuda.{path[0]}")  # as the student did
            if _as_cuda_name(part := functools.reduce(getattr, path, cuda)):
                return part
        case ["library", str(name)] if other:
            return library()[name]
        case ["library" | "cuda", name]:
            return _opaque("object", str(name))
        case ["opaque", "function", str(name)]:
            return FunctionType((lambda: None).__code__, {"__name__": "submission"}, name)
        case ["opaque", str(kind), str(shown)]:
            return _opaque(kind, shown)
    if other is None:
        raise ValueError("not a value")
    return other(data)


def _inert(data: Any) -> Any:
    """Of the library's callables, only the types of numbers."""
    match data:
        case ["library", str(name)]:
            known = library()[name]
            is_numpys = isinstance(known, type) and issubclass(known, np.number)
            return known if is_numpys or isinstance(known, numba.types.Number) else decode(data)
    return decode(data)


@functools.lru_cache
def _enum_type(name: str, whole: bool, members: tuple[tuple[str, Any], ...]) -> Any:
    base: Any = enum.IntEnum if whole else enum.Enum
    return base(name, members)


def _opaque(kind: str, shown: str) -> Any:
    return type(kind, (Opaque,), {"shown": shown})()


def module_of(name: str, attributes: dict[str, Any]) -> ModuleType:
    """A module with only these attributes. Python itself would call one such as `__getattr__`."""
    module = ModuleType(name)
    vars(module).update({key: x for key, x in attributes.items() if not key.startswith("__")})
    return module
