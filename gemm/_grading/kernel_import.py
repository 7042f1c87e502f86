"""Rebuild a kernel from what a student's process says of it, without running any of its text.

Its `def` is compiled and never executed, so no decorator, default or annotation is evaluated. Its
modules are excerpts that lead nowhere else. Only the engine reads the result.
"""

import ast
import functools
import importlib
import itertools
import linecache
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from gemm import kernels
from gemm._checker.task import Task
from gemm._grading.sandbox.values import decode, module_of
from gemm._numba import adapter, cuda
from gemm._numba.captured import Snapshot, Snapshots, captured, rebound
from gemm._util.syntax_trees import compile_quietly, parse_text

MOST_LINES = 10**6

_serial = itertools.count()


class NotOwnWork(Exception):
    """The answer is, or calls, something that the submission does not define."""


@functools.cache
def _shipped_text() -> str:
    files = Path(kernels.__file__).parent.rglob("*.py")
    return "\n".join(file.read_text("utf-8") for file in files)


class KernelImporter:
    """Until it is closed, the engine can find the kernel's source."""

    def __init__(self, task: Task, data: Any, submitted_text: Callable[[], Iterable[str]]) -> None:
        self._task, self._data, self._submitted_text = task, data, submitted_text
        self._python: dict[int, FunctionType] = {}
        self._jitted: dict[int, Any] = {}
        self._modules: dict[str, ModuleType] = {}
        self._files: list[str] = []

    def close(self) -> None:
        for file in self._files:
            linecache.cache.pop(file, None)

    def answer(self) -> Any:
        answer = self._decode(self._data["answer"])
        for owner, types, number, values in self._data["frozen"]:
            self._function(number)
            snapshot = Snapshots.of(self._function(owner)).setdefault(decode(types), Snapshot())
            python, then = self._python[number], {k: self._decode(x) for k, x in values.items()}
            snapshot[python] = captured(rebound(python, then))
        return answer

    def _decode(self, data: Any) -> Any:
        return decode(data, self._other)

    def _other(self, data: Any) -> Any:
        match data:
            case ["function", int(number)]:
                return self._function(number)
            case ["module", str(name), dict(named)]:
                module = module_of(name, {key: self._decode(x) for key, x in named.items()})
                return self._modules.setdefault(repr(data), module)  # or it would seem changed
            case ["withheld", str(name)]:
                return self._lent(name)
        raise ValueError("not a value")

    def _lent(self, name: str) -> Any:
        """An exercise lends the parts of each worked kernel that its stub or solution imports."""
        for text in (self._task.stub, self._task._solution):
            for node in parse_text(text).body:
                home = (node.module or "") if isinstance(node, ast.ImportFrom) else ""
                if home.startswith("gemm.kernels.") and home in (name, name.rpartition(".")[0]):
                    parts = {
                        key: value
                        for key, value in vars(importlib.import_module(home)).items()
                        if not (adapter.is_kernel(value) or isinstance(value, ModuleType))
                    }
                    if home == name:
                        return module_of(home, parts)
                    if (part := name.rpartition(".")[2]) in parts and not part.startswith("_"):
                        return parts[part]
        raise NotOwnWork(name)

    def _function(self, number: int) -> Any:
        described = self._data["functions"][number]
        if number not in self._python:  # else it calls itself, and is still being made
            code = self._code(described)
            cells = {name: CellType() for name in code.co_freevars}
            names: dict[str, Any] = {"__name__": "submission"}
            function = FunctionType(code, names, closure=tuple(cells.values()))
            self._python[number] = function
            function.__defaults__ = self._decode(described["defaults"])
            for name, data in described["captured"].items():
                if name in cells:
                    cells[name].cell_contents = self._decode(data)
                elif not (name.startswith("__") and name.endswith("__")):
                    names[name] = self._decode(data)
        if number not in self._jitted:
            self._jitted[number] = _decorator(described)(self._python[number])
        return self._jitted[number]

    def _code(self, described: Any) -> CodeType:
        source, first, closure = (described[key] for key in ("source", "first_line", "closure"))
        if not (0 < first < MOST_LINES and all(map(str.isidentifier, closure))):
            raise ValueError("not a function")
        indented = source[0].isspace()  # then it parses as the body of an `if`
        tree: Any = parse_text(f"if 1:\n{source}" if indented else source).body[0]
        tree = ast.increment_lineno(tree.body[0] if indented else tree, first - 1 - indented)
        if not isinstance(tree, ast.FunctionDef):
            raise ValueError("not a function")
        if described["kind"] == "kernel" and source in _shipped_text():
            if not any(source in text for text in self._submitted_text()):
                raise NotOwnWork(f"the package's own {tree.name}")

        self._files.append(file := f"<submission {next(_serial)}>")
        lines = ["\n"] * (first - 1) + [f"{line}\n" for line in source.split("\n")]
        linecache.cache[file] = (len(source), None, lines, file)

        own_name = "pass" if tree.name in closure else f"global {tree.name}"
        module: Any = parse_text(f"def outer({', '.join(closure)}): {own_name}")
        module.body[0].body.append(tree)
        return _in_file(_defined(_defined(compile_quietly(module, 0), "outer"), tree.name), file)


def _defined(code: CodeType, name: str) -> CodeType:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    for each in inner:
        if each.co_name == name:
            return each
    return _defined(inner[-1], name)  # type parameters put a scope around a function


def _in_file(code: CodeType, file: str) -> CodeType:
    constants = (_in_file(x, file) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(constants))


def _type(data: Any) -> Any:
    match data:
        case str(name):
            return numba.from_dtype(np.dtype(decode(["dtype", name])))
        case [str(name), int(ndim), str(layout)]:
            return numba.types.Array(_type(name), ndim, layout)
    return numba.types.none


def _decorator(described: Any) -> Callable[[FunctionType], Any]:
    """Never with a signature as text, which Numba would evaluate."""
    given = adapter.Options(*decode(described["options"]))
    inline = "always" if given.inline else "never"
    if described["kind"] == "cpu":
        return numba.njit(inline=inline)
    declared = [_type(result)(*map(_type, types)) for types, result in described["declared"]]
    threads, registers = given.most_threads, given.max_registers
    return cuda.jit(
        declared or None,
        device=described["kind"] == "device",
        inline=inline,
        launch_bounds=threads and (int(threads), int(given.resident_blocks)),
        max_registers=registers and int(registers),
        fastmath=bool(given.fastmath),
        debug=bool(given.debug),
    )
