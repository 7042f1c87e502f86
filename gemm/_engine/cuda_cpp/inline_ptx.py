"""An intrinsic as a small device function, written by the `lower` that Numba's compiler runs.

`PtxWriter` offers what `intrinsics.lowering.Emitter` does, and writes C++ where that writes LLVM.
"""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.cuda_cpp.arithmetic import address_of, assigned, cast, exactly
from gemm._engine.cuda_cpp.builder import braced
from gemm._engine.cuda_cpp.code import CppExpr, is_native, made, quoted, type_name
from gemm._engine.cuda_cpp.layout import INDENT, WIDTH, remark, wrapped
from gemm._engine.errors import Unsupported
from gemm._engine.frontend.datatypes import Composite, Type, origins
from gemm._engine.run.memory import Array
from gemm.intrinsics.base import Intrinsic

LETTERS = dict(zip("rlfd", map(np.dtype, ("u4", "u8", "f4", "f8")), strict=True))
VECTORS = {"float32": "float", "float64": "double", "int32": "int", "uint32": "uint"}


class IntrinsicArgument(NamedTuple):
    place: int
    name: str
    type: Any  # an array's type, or the types of a tuple's items
    value: Any


class PtxWriter:
    def __init__(
        self,
        intrinsic: Intrinsic,
        values: Sequence[Any],
        types: Sequence[Type],
        writes: frozenset[Array],
    ) -> None:
        self._intrinsic, self._writes = intrinsic, writes
        self._lines: list[str] = []
        self._parameters: dict[int, tuple[str, CppExpr]] = {}  # each declaration, and its argument
        self._constants: dict[str, int] = {}
        self._depth = 1
        described = re.match(r"`\w+\(([\w, ]*)\)`[^:]*: (.*?\.)\s", f"{intrinsic.__doc__} ")
        names = described[1].split(", ") if described else []
        self._summary = described[2] if described else ""
        names += [f"operand{place}" for place in range(len(names), len(values))]
        kinds = (kind.items if isinstance(kind, Composite) else kind for kind in types)
        intrinsic.lower(self, *map(IntrinsicArgument, range(len(values)), names, kinds, values))

    def _write(self, text: str, further: int = 0) -> None:
        indent = "" if text.startswith("#") else INDENT * self._depth + " " * further
        self._lines += (line.text for line in wrapped(indent, text, hanging=2 if further else 8))

    def _numbers(self, given: Any, dtype: np.dtype) -> list[str]:
        """Make it a parameter of this type."""
        if isinstance(given, str):
            return [given]
        kind, name, value = type_name(dtype), given.name, given.value
        if not isinstance(value, tuple):
            self._parameters[given.place] = f"{kind} {name}", assigned(value, dtype)
            return [name]
        declaration = f"const {kind} (&{name})[{len(value)}]"
        self._parameters[given.place] = declaration, braced(value, dtype)
        return [f"{name}[{place}]" for place in range(len(value))]

    def _pointer(self, array: IntrinsicArgument, index: IntrinsicArgument) -> str:
        view = array.value
        indices = index.value if isinstance(index.value, tuple) else [index.value]
        if written := bool(origins(array.type) & self._writes):
            view.mark_written()
        declaration = f"{'const ' * (not written)}{type_name(view.dtype)}* {array.name}"
        self._parameters[array.place] = declaration, address_of(view.element(indices, wraps=False))
        return array.name

    def require_dtype(self, array: IntrinsicArgument, dtype: Any) -> None:
        """Type inference has seen to that."""

    def shared_address(self, array: IntrinsicArgument, index: IntrinsicArgument) -> str:
        return f"(unsigned)__cvta_generic_to_shared({self._pointer(array, index)})"

    def global_address(self, array: IntrinsicArgument, index: IntrinsicArgument) -> str:
        return f"__cvta_generic_to_global({self._pointer(array, index)})"

    def bytes_in(self, count: IntrinsicArgument, array: IntrinsicArgument) -> str:
        return f"{self._numbers(count, LETTERS['r'])[0]} * {array.type.dtype.itemsize}"

    def _vector(self, dtype: np.dtype, count: int) -> tuple[str, list[str]]:
        """A type that is moved in one instruction, and its members."""
        if dtype.name in VECTORS and count * dtype.itemsize <= 16:
            return f"{VECTORS[dtype.name]}{count}", list("xyzw"[:count])
        alignment = f"__align__({count * dtype.itemsize})"
        self._write(
            f"struct {alignment} Wide {{ {type_name(dtype)} {', '.join('xyzw'[:count])}; }};"
        )
        return "Wide", list("xyzw"[:count])

    def load_floats(self, array: Any, index: Any, count: int, dtype: Any) -> None:
        kind, fields = self._vector(array.type.dtype, count)
        self._write(f"{kind} wide = *(const {kind}*){self._pointer(array, index)};")
        each = (cast(made(f"wide.{field}", array.type.dtype), np.dtype(dtype)) for field in fields)
        self._write(" ".join(f"result[{place}] = {item};" for place, item in enumerate(each)))

    def store_vector(self, array: Any, index: Any, values: Any) -> None:
        dtype = array.type.dtype
        given = dtype if is_native(dtype) else np.result_type(*(t.dtype for t in values.type))
        kind, _ = self._vector(dtype, len(values.type))
        items = (exactly(made(name, given), dtype).text for name in self._numbers(values, given))
        self._write(f"*({kind}*){self._pointer(array, index)} = {kind}{{{', '.join(items)}}};")

    def _input(self, letter: str, given: Any) -> list[str]:
        if letter != "n":
            return self._numbers(given, LETTERS[letter])
        if given.value.low != given.value.high:
            raise Unsupported(f"`{given.name}` of {self._intrinsic.name} must be a constant")
        self._constants[given.name] = given.value.low
        return [given.name]

    def asm(self, ptx: str, outputs: str = "", **inputs: Any) -> list[str]:
        several = isinstance(self._intrinsic.returns, tuple)
        results = [f"result[{place}]" if several else "result" for place in range(len(outputs))]
        written = [f'"={letter}"({name})' for letter, name in zip(outputs, results, strict=True)]
        read = [f'"{key[0]}"({x})' for key in inputs for x in self._input(key[0], inputs[key])]
        if ptx:
            ptx = ptx.replace("%", "%%").replace("$", "%")
            *rows, last = (
                row for part in re.split("(?<=;) ", ptx) for row in textwrap.wrap(part, 76)
            )
            pieces = [*(quoted(f"{row} ") for row in rows), quoted(last)]
            operands = [f": {', '.join(part)}".strip() for part in (written, read, ['"memory"'])]
            first, *rest = *pieces, *operands[:-1], f"{operands[-1]});"
            if len(line := " ".join([f"asm volatile({first}", *rest])) < WIDTH - 8:
                self._write(line.replace(": : :", ":::").replace(": :", "::"))
            else:
                self._write(f"asm volatile({first}")
                for line in rest:
                    self._write(line, len("asm volatile("))
        return results

    def asm_since(
        self, major: int, newer: str, older: str, outputs: str = "", **inputs: Any
    ) -> Any:
        return self.since(major, *(partial(self.asm, p, outputs, **inputs) for p in (newer, older)))

    def since(self, major: int, newer: Callable[[], Any], older: Callable[[], Any]) -> Any:
        self._write(f"#if __CUDA_ARCH__ >= {major}00")
        results = newer()
        self._write("#else")
        older()
        if self._lines[-1] == "#else":
            self._lines.pop()
        self._write("#endif")
        return results

    @contextmanager
    def unless_multiple(self, count: str, of: int) -> Iterator[None]:
        self._write(f"if ({count} % {of} != 0) {{")
        self._depth += 1
        yield
        self._depth -= 1
        self._write("}")

    def definition(self, name: str) -> str:
        """A tuple comes back through a last parameter."""
        returns, kind = self._intrinsic.returns, "void"
        parameters = [self._parameters[place][0] for place in sorted(self._parameters)]
        lines = self._lines
        if isinstance(returns, tuple):
            parameters.append(f"{type_name(np.dtype(returns[0]))} (&result)[{len(returns)}]")
        elif returns:
            kind = type_name(np.dtype(returns))
            lines = [f"{INDENT}{kind} result;", *lines, f"{INDENT}return result;"]
        head = [remark(f" {self._summary[0].upper()}{self._summary[1:]}")] if self._summary else []
        if self._constants:
            head.append(f"template <{', '.join(f'int {name}' for name in self._constants)}>")
        start = f"__device__ __forceinline__ {kind} {name}({', '.join(parameters)}) {{"
        head += (line.text for line in wrapped("", start))
        return "\n".join([*head, *lines, "}"])

    def arguments(self) -> tuple[str, list[CppExpr]]:
        """Those between angle brackets, and the others."""
        constants = ", ".join(map(str, self._constants.values()))
        others = [self._parameters[place][1] for place in sorted(self._parameters)]
        return constants and f"<{constants}>", others
