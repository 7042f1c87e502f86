"""A C++ expression, with what is known about its value."""

import enum
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from gemm._engine.frontend.promotion import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64

TYPE_NAMES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "cuda::std::complex<float>",
    "complex128": "cuda::std::complex<double>",
}
SUFFIXES = {INT32: "", UINT32: "u", INT64: "LL", UINT64: "ULL"}

# How tightly each operator binds.
ATOM, UNARY, CHOICE = 16, 15, 2
LEVELS = {"*": 13, "/": 13, "%": 13, "+": 12, "-": 12, "<<": 11, ">>": 11, "==": 8, "!=": 8}
LEVELS |= {"<": 9, "<=": 9, ">": 9, ">=": 9, "&": 7, "^": 6, "|": 5, "&&": 4, "||": 3}

# A sum of terms. By each term's text: its factor, and its least and greatest value.
Linear = dict[str, tuple[int, int, int]]


class Effect(enum.IntEnum):
    NONE = 0
    READS = 1  # its value depends on when it is worked out
    WRITES = 2  # it must happen once, and in its turn


@dataclass(frozen=True)
class CppExpr:
    """Its value is Python's, but an integer's `dtype` may be any type that holds that value."""

    text: str
    dtype: Any = None
    level: int = ATOM
    effect: Effect = Effect.NONE
    low: int = 0  # of an integer
    high: int = 0
    value: Any = None  # of a literal
    is_size: bool = False  # of an argument, or a product of such. Only an empty one makes it 0
    terms: Linear | None = field(default=None, compare=False)
    if_true: tuple[Linear, ...] = ()  # sums that are then not negative
    if_false: tuple[Linear, ...] = ()
    uncast: "CppExpr | None" = None  # what is left without a cast that C++ would make by itself
    parts: "tuple[CppExpr, str, CppExpr] | None" = None

    def __str__(self) -> str:
        return self.text

    def at(self, level: int) -> str:
        """Its text, as the operand of an operator that binds so tightly."""
        return self.text if self.level >= level else f"({self.text})"

    @property
    def positive(self) -> bool:
        """Dividing by the size of an empty argument is left undefined, like indexing one."""
        return self.low > 0 or self.is_size

    def within(self, low: int, high: int) -> "CppExpr":
        low, high = max(low, self.low), min(high, self.high)
        return replace(self, low=low, high=high) if low <= high else self


def type_name(dtype: np.dtype) -> str:
    return TYPE_NAMES[dtype.name]


def is_integer(dtype: Any) -> bool:
    return dtype is not None and dtype.kind in "biu"


def is_native(dtype: np.dtype) -> bool:
    """Whether it is one of the language's own types, rather than a class."""
    return is_integer(dtype) or dtype in (FLOAT32, FLOAT64)


@cache
def limits(dtype: Any) -> tuple[int, int]:
    if not is_integer(dtype):
        return 0, 0
    return (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def fits(low: int, high: int, dtype: np.dtype) -> bool:
    return limits(dtype)[0] <= low and high <= limits(dtype)[1]


def made(text: str, dtype: Any, *parts: CppExpr, level: int = ATOM, effect: int = 0) -> CppExpr:
    """An expression of these parts, which may have any value of its type."""
    effect = max([effect, *(part.effect for part in parts)])
    return CppExpr(text, dtype, level, Effect(effect), *limits(dtype))


def call(name: str, dtype: Any, *args: CppExpr, effect: int = 0) -> CppExpr:
    return made(f"{name}({', '.join(map(str, args))})", dtype, *args, effect=effect)


def infix(a: CppExpr, symbol: str, b: CppExpr, dtype: Any) -> CppExpr:
    level = LEVELS[symbol]

    def side(code: CppExpr, least: int) -> str:
        # Few readers know how the bitwise operators bind, or && against ||.
        unclear = level in (11, 7, 6, 5) or (level, code.level) == (3, 4)
        return code.at(UNARY if unclear and code.level != level else least)

    text = f"{side(a, level + (level in (8, 9)))} {symbol} {side(b, level + (level > 4))}"
    return replace(made(text, dtype, a, b, level=level), parts=(a, symbol, b))


def prefix(symbol: str, a: CppExpr, dtype: Any) -> CppExpr:
    operand = f"({a})" if symbol == "-" == a.text[0] else a.at(UNARY)
    return made(symbol + operand, dtype, a, level=UNARY)


def whole(value: int, dtype: Any = None, hexadecimal: bool = False) -> CppExpr:
    """An integer literal, by default of the plainest type that holds it."""
    if dtype is None:
        usual = (INT32, UINT32, INT64, UINT64) if hexadecimal else (INT32, INT64, UINT64)
        dtype = next(one for one in usual if fits(value, value, one))
    text = f"{value:#x}" if hexadecimal and value > 0 else str(value)
    text += SUFFIXES[dtype]
    if value == limits(dtype)[0] < 0:  # its digits alone would need a wider type
        text = f"({value + 1}{SUFFIXES[dtype]} - 1)"
    return CppExpr(text, dtype, UNARY if value < 0 else ATOM, low=value, high=value, value=value)


def literal(value: Any) -> CppExpr:
    """A NumPy scalar."""
    dtype = value.dtype
    if dtype == BOOL:
        return replace(whole(int(value)), text=str(bool(value)).lower(), dtype=BOOL)
    if is_integer(dtype):
        return whole(number := int(value), hexadecimal=number > 4095 and not number & (number + 1))
    if dtype.kind == "c":
        return call(type_name(dtype), dtype, literal(value.real), literal(value.imag))
    if not is_native(dtype):
        return call(type_name(dtype), dtype, literal(np.float32(value)))
    text = str(value) + "f" * (dtype == FLOAT32)
    if not np.isfinite(value):
        text = "NAN" if np.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
        if dtype == FLOAT64:
            return CppExpr(
                f"(double){text}", dtype, UNARY, value=value, uncast=literal(np.float32(value))
            )
    return CppExpr(text, dtype, UNARY if text[0] == "-" else ATOM, value=value)


def quoted(text: str) -> str:
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in text.encode())
    return '"' + "".join(plain).replace("\\012", "\\n") + '"'


ZERO, ONE = whole(0), whole(1)
TRUE, FALSE = literal(np.True_), literal(np.False_)
