"""What the functions of one source file share: its names, constants and definitions."""

import textwrap
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from gemm._engine.cuda_cpp.arithmetic import exactly
from gemm._engine.cuda_cpp.code import CppExpr, is_integer, is_native, literal, type_name
from gemm._engine.cuda_cpp.helpers import HELPERS
from gemm._engine.cuda_cpp.layout import INDENT, WIDTH, identifier
from gemm._engine.cuda_cpp.reserved import LIBRARY_NAMES
from gemm._engine.cuda_cpp.variables import Variable
from gemm._engine.errors import Unsupported
from gemm._engine.run.memory import Array

CONSTANT_BYTES = 16_384  # of one array. All of them together have 64 KiB of constant memory.


def table(values: np.ndarray) -> str:
    """The braces that give an array its values."""
    codes = map(literal, values.ravel())
    items = ", ".join(str(exactly(x, values.dtype) if values.itemsize > 4 else x) for x in codes)
    items = items.replace("INFINITY", "(1.0f / 0.0f)").replace("NAN", "(0.0f / 0.0f)")  # constants
    if len(items) < WIDTH // 2:
        return f"{{{items}}}"
    rows = textwrap.wrap(items, WIDTH - len(INDENT), break_on_hyphens=False)
    return "{\n" + "".join(f"{INDENT}{row}\n" for row in rows) + "}"


class TranslationUnit:
    """It is printed again and again, until no variable's range grows."""

    def __init__(self) -> None:
        self.turn = 0
        self.variables: dict[str, Variable] = {}  # by token
        self.functions: dict[Hashable, Any] = {}
        self.constants: dict[str, str] = {}  # definitions, by name
        self.intrinsics: dict[str, str] = {}  # names, by definition
        self.printed: list[Any] = []  # the functions of this pass, each after those that it calls
        self._lasting: list[Variable] = []
        self._names: dict[Hashable, str] = {}

    def register(self, *variables: Variable, lasting: bool = False) -> None:
        self.variables |= {variable.token: variable for variable in variables}
        self._lasting += variables if lasting else ()

    def next_turn(self) -> None:
        self.turn += 1
        self.printed, self.intrinsics = [], {}

    @property
    def state(self) -> list[Hashable]:
        return [variable.state for variable in self._lasting]

    def name(self, key: Hashable, wanted: str) -> str:
        if key not in self._names:
            self._names[key] = identifier(wanted, {*self._names.values(), *LIBRARY_NAMES, *HELPERS})
        return self._names[key]

    def constant(self, name: str, value: Any) -> CppExpr:
        """A global number keeps its name."""
        code = literal(value)
        if not is_native(value.dtype) or not np.isfinite(value):
            return code
        name = self.name((name, code.text), name)
        self.constants[name] = f"constexpr {type_name(code.dtype)} {name} = {code};"
        named = CppExpr(name, code.dtype)
        return replace(named, low=code.low, high=code.high) if is_integer(code.dtype) else named

    def constant_array(self, array: Array) -> CppExpr:
        values = array.buffer.typed(array.dtype)[: max(int(np.prod(array.shape)), 1)]
        if not is_native(array.dtype):
            raise Unsupported(f"C++ has no constant array of {array.dtype}; pass it as an argument")
        name = self.name(array, array.name)
        if name not in self.constants:
            space = "__constant__" if values.nbytes <= CONSTANT_BYTES else "__device__ const"
            head = f"{space} {type_name(array.dtype)} {name}[{values.size}]"
            self.constants[name] = f"{head} = {table(values)};"
        return CppExpr(name)
