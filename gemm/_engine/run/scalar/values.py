"""One thread's numbers, and the lines of Python that compute with them as a GPU does.

Booleans, integers, float32, float64 and complex128 are Python's own, which are quick, and are
wrapped or rounded to their type after each operation. The rest stay NumPy scalars.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gemm._engine.frontend.promotion import FLOAT32, FLOAT64
from gemm._engine.rules.arithmetic import from_parts, raised_to
from gemm._engine.rules.functions import first_one, leading_zeros, ones, reversed_bits


def is_native(dtype: np.dtype) -> bool:
    return dtype.kind in "biu" or dtype in (FLOAT32, FLOAT64, np.complex128)


def native(number: Any) -> Any:
    """A NumPy scalar, or a tuple of them, as the printed code holds it."""
    if isinstance(number, tuple):
        return tuple(map(native, number))
    return number.item() if number is not None and is_native(number.dtype) else number


def by_numpy(function: Callable[..., Any], dtypes: list[np.dtype]) -> Callable[..., Any]:
    """A function of lanes, for native values. It serves wherever Python has no quicker way."""
    types = [dtype.type for dtype in dtypes]
    return lambda *values: native(function(*map(operator.call, types, values)))


def fitted(name: str, dtype: np.dtype) -> list[str]:
    """The lines that bring a variable's exact result into its type."""
    bits = 8 * dtype.itemsize
    if dtype.kind == "u":
        return [f"{name} &= {2**bits - 1}"]
    if dtype.kind == "i":
        wrapped = f"({name} + {2 ** (bits - 1)} & {2**bits - 1}) - {2 ** (bits - 1)}"
        return [f"if {name}.bit_length() >= {bits}: {name} = {wrapped}"]
    return [f"float32[0] = {name}", f"{name} = float32[0]"] if dtype == FLOAT32 else []


# Python for a function of `a` and `b`, by the kinds of operand that it serves (d is float64 alone).
# Where that raises, as in `1 / 0`, NumPy has the answer.
EXACT: dict[Any, dict[str, str]] = {
    operator.lt: {"biuf": "{a} < {b}"},
    operator.le: {"biuf": "{a} <= {b}"},
    operator.gt: {"biuf": "{a} > {b}"},
    operator.ge: {"biuf": "{a} >= {b}"},
    operator.eq: {"biuf": "{a} == {b}"},
    operator.ne: {"biuf": "{a} != {b}"},
    operator.and_: {"biu": "{a} & {b}"},
    operator.or_: {"biu": "{a} | {b}"},
    operator.xor: {"biu": "{a} ^ {b}"},
    operator.rshift: {"iu": "{a} >> {b}"},
    np.logical_not: {"b": "not {a}"},
    np.fmax: {"biuf": "{a} if {a} >= {b} or {b} != {b} else {b}"},
    np.fmin: {"biuf": "{a} if {a} <= {b} or {b} != {b} else {b}"},
    np.isnan: {"iuf": "{a} != {a}"},
    np.isinf: {"iuf": "math.isinf({a})"},
    np.isfinite: {"iuf": "math.isfinite({a})"},
    ones: {"biu": "({a} % 2**BITS).bit_count()"},
    leading_zeros: {"biu": "BITS - ({a} % 2**BITS).bit_length()"},
    first_one: {"biu": "({a} & -{a}).bit_length()"},
    reversed_bits: {"u": "int(format({a}, '0BITSb')[::-1], 2)"},
    from_parts: {"d": "complex({a}, {b})"},
    np.conjugate: {"c": "{a}.conjugate()"},
    np.real: {"c": "float({a}.real)"},
    np.imag: {"c": "float({a}.imag)"},
}
# These results must then be `fitted`.
INEXACT: dict[Any, dict[str, str]] = {
    operator.add: {"iufc": "{a} + {b}"},
    operator.sub: {"iufc": "{a} - {b}"},
    operator.mul: {"iufc": "{a} * {b}"},
    operator.truediv: {"f": "{a} / {b}", "c": "np.divide({a}, {b})"},
    operator.floordiv: {"iud": "{a} // {b}"},
    operator.mod: {"iuf": "{a} % {b}"},
    operator.neg: {"iufc": "-{a}"},
    operator.invert: {"iu": "~{a}"},
    operator.lshift: {"iu": "{a} << {b} if {b} < 64 else 0"},
    abs: {"iuf": "abs({a})", "c": "float(abs({a}))"},
    raised_to: {
        "iu": "{a} ** {b} if {b} >= 0 and ({b} < 64 or {a} == -1) else {f}({a}, {b})",
        "f": "{a} * {a} if {b} == 2 else math.pow({a}, {b})",
        "c": "{a} * {a} if {b} == 2 else {f}({a}, {b})",
    },
    np.sqrt: {"f": "math.sqrt({a})"},
    np.fabs: {"f": "abs({a})"},
    np.power: {"f": "math.pow({a}, {b})"},
    np.hypot: {"f": "math.hypot({a}, {b})"},
    np.arctan2: {"f": "math.atan2({a}, {b})"},
    np.copysign: {"f": "math.copysign({a}, {b})"},
}

# The commonest of `atomics.UPDATES`, where `a` is the old value.
ATOMIC = {"add": "{a} + {b}", "exch": "{b}", "cas": "{c} if {a} == {b} else {a}"}


def operation(function: Any, dtype: np.dtype) -> tuple[str, bool] | None:
    """Python for a function of this type's numbers, and whether that must be `fitted`."""
    for table in (EXACT, INEXACT) if is_native(dtype) or dtype.kind == "c" else ():
        for kinds, text in table.get(function, {}).items():
            if dtype.kind in kinds or (dtype == FLOAT64 and "d" in kinds):
                return text.replace("BITS", str(8 * dtype.itemsize)), table is INEXACT
    return None


def conversion(source: np.dtype, target: np.dtype) -> tuple[str, bool] | None:
    """Python for a cast of `a`, and whether that must be `fitted`; None if only NumPy can."""
    if target == np.complex128 and (is_native(source) or source.kind == "c"):
        return "complex({a})", False
    if not is_native(source) or not is_native(target) or source.kind == "c":
        return None
    if target.kind == "b":
        return "{a} != 0", False
    if target.kind == "f":
        return "{a}" if source.kind == "f" else "float({a})", True
    if source.kind == "f":
        limits = np.iinfo(target)
        return f"int({{a}}) if {limits.min} <= {{a}} <= {limits.max} else {{f}}({{a}})", False
    return "+{a}", not np.can_cast(source, target)
