"""Print a kernel and the functions that it calls, and put the file together."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gemm._engine.cuda_cpp import helpers
from gemm._engine.cuda_cpp.builder import Builder, given_to
from gemm._engine.cuda_cpp.code import CppExpr, Effect, call, limits, type_name
from gemm._engine.cuda_cpp.expressions import Expressions
from gemm._engine.cuda_cpp.layout import CppLine, Scopes, prune, remark, words, wrapped
from gemm._engine.cuda_cpp.ranges import MAX_SIZE
from gemm._engine.cuda_cpp.specialize import generalized
from gemm._engine.cuda_cpp.statements import Statements
from gemm._engine.cuda_cpp.unit import TranslationUnit
from gemm._engine.cuda_cpp.variables import ArrayVariables, Variable, matched, members, value_of
from gemm._engine.frontend.datatypes import Number
from gemm._engine.frontend.inference import Specialization, TypedOp
from gemm._engine.frontend.source import Function
from gemm._engine.rules.base import Operand


class Section(NamedTuple):
    """A part of the file, and the Python function that it is, if any."""

    lines: list[CppLine]
    function: Function | None = None


class KernelParameter(NamedTuple):
    name: str
    declaration: str
    variable: Variable


class FunctionPrinter:
    def __init__(self, unit: TranslationUnit, function: Specialization, name: str) -> None:
        self.function, self.name, self._unit = function, name, unit
        self.out = Builder(unit)
        self._values = Expressions(self.out, function, self._call)
        self.given = [self._values.held(self._values.webs.of[one]) for one in function.parameters]
        self.result = self.out.storage("result", "result", function.result)
        # Only a number is returned. Anything else comes back through references.
        self._outputs = [] if isinstance(function.result, Number) else [*members(self.result)]
        for variable in self._outputs:
            variable.exact = True
        self._statements = Statements(self._values, self.result)
        self._callees: dict[Specialization, FunctionPrinter] = {}
        self._turn, self._needed = -1, set[str]()

    def print(self) -> None:
        if self._turn != self._unit.turn:
            self._turn = self._unit.turn
            self.out.restart()
            self._values.restart()
            self._statements.print()
            self._needed = prune(self.out.outermost, self._outputs)
            self._unit.printed.append(self)

    def _takes(self, variable: Variable) -> bool:
        if variable.derived and self.function.code.recursive:
            return variable.constant is None
        return not variable.derived or variable.token in self._needed

    def _callee(self, typed: TypedOp, function: Specialization) -> "FunctionPrinter":
        if function not in self._callees:
            key, general = generalized(function)
            if key not in self._unit.functions:
                name, called = general.function.tree.name, getattr(typed.op.node, "func", None)
                name = getattr(called, "id", name) if general.function.inner else name
                self._unit.functions[key] = FunctionPrinter(
                    self._unit, general, self._unit.name(key, name)
                )
            self._callees[function] = self._unit.functions[key]
        return self._callees[function]

    def _call(
        self,
        typed: TypedOp,
        function: Specialization | None,
        values: list[Any],
        given: Sequence[Operand],
    ) -> Any:
        """With no function, it calls itself."""
        callee, turn = self._callee(typed, function) if function else self, self._unit.turn
        wanted = callee.function.parameters.values()
        values = [*map(self._values.converted, values, (one.type for one in given), wanted)]
        matched(callee.given, values, turn)
        callee.print()
        args = [given_to(*p) for p in matched(callee.given, values, turn) if callee._takes(p[0])]
        effect, kind = callee.out.effect if function else Effect.WRITES, callee.function.result
        self.out.effect = max(self.out.effect, effect)
        if isinstance(kind, Number):
            result = callee.result.read()
            called = call(callee.name, result.dtype, *args, effect=effect)
            return called.within(result.low, result.high)
        held = self._values.results(typed, kind, args)
        for variable, _ in matched(held, value_of(callee.result), turn):
            args.append(CppExpr(variable.token))
        self.out.emit(f"{call(callee.name, None, *args)};")
        return value_of(held)

    def _manual(self) -> Iterator[CppLine]:
        tree = self.function.function.tree
        lines = (ast.get_docstring(tree) or "").splitlines()
        for place, line in enumerate(lines[:1] if self.function.function.built_in else lines):
            yield CppLine(remark(f" {line}"), None if place else tree.lineno)

    def section(self) -> Section:
        """Also sets `parameters`."""
        function, options = self.function.function, self.function.function.options
        given = [variable for variable in members(self.given) if self._takes(variable)]
        scopes = Scopes(self.out.outermost, given + self._outputs, self._unit.variables)
        self.parameters = [
            KernelParameter(scopes.spelled(one.token), scopes.spelled(one.declaration(role)), one)
            for role, variables in (("parameter", given), ("result", self._outputs))
            for one in variables
        ]
        kind = type_name(self.result.stored) if isinstance(self.function.result, Number) else "void"
        start = f"__device__ {'__forceinline__ ' * options.inline}{kind}"
        if not self.function.callers:
            start = "__global__ void"
            if options.most_threads:
                blocks = f", {options.resident_blocks}" * (options.resident_blocks > 1)
                start += f" __launch_bounds__({options.most_threads}{blocks})"
            elif options.max_registers:
                start += f" __maxnreg__({options.max_registers})"
        head = f"{start} {self.name}({', '.join(one.declaration for one in self.parameters)}) {{"
        lines = [*self._manual(), *wrapped("", head, None, function.tree.lineno)]
        for line in [*scopes.lines(self.out.outermost), CppLine("}")]:
            if line.text.strip().startswith("}") and not lines[-1].text:
                lines.pop()
            if line.text or (lines[-1].text and not lines[-1].text.endswith("{")):
                lines.append(line)
        return Section(lines, function)


def _allow_anything(held: Any) -> None:
    """Only the types of a kernel's arguments are known."""
    if isinstance(held, ArrayVariables):
        for size in held.shape:
            size.include(0, MAX_SIZE, is_size=True)
        for stride in held.strides:
            stride.include(-MAX_SIZE, MAX_SIZE)
    elif isinstance(held, Variable):
        held.include(*limits(held.dtype))
    else:
        for part in held or ():
            _allow_anything(part)


def print_kernel(kernel: Specialization) -> tuple[FunctionPrinter, list[Section]]:
    unit = TranslationUnit()
    printer = FunctionPrinter(unit, kernel, unit.name(kernel, kernel.function.name))
    _allow_anything(printer.given)
    before = None
    while before != unit.state:
        before = unit.state
        unit.next_turn()
        printer.print()

    sections: list[Section] = []
    used = {printer.name}
    for function in unit.printed[::-1]:
        if function.name in used:
            sections.insert(0, function.section())
            used |= words("\n".join(line.text for line in sections[0].lines))
    constants = "\n".join(text for name, text in unit.constants.items() if name in used)
    before_them = [
        *filter(None, [constants]),
        *(t for t, n in unit.intrinsics.items() if n in used),
    ]
    code = [*before_them, *(line.text for section in sections for line in section.lines)]
    texts = [*helpers.needed_by("\n".join(code)), *before_them]
    return printer, [*(Section([*map(CppLine, text.split("\n"))]) for text in texts), *sections]
