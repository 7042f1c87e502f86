"""The statements of the function that is being printed, and what is known at their end."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gemm._engine.cuda_cpp.arithmetic import assigned, exactly
from gemm._engine.cuda_cpp.code import CppExpr, Effect, Linear, made
from gemm._engine.cuda_cpp.layout import CppStatement
from gemm._engine.cuda_cpp.ranges import ANY, Range
from gemm._engine.cuda_cpp.unit import TranslationUnit
from gemm._engine.cuda_cpp.variables import (
    TOKEN,
    ArrayItems,
    Variable,
    codes,
    matched,
    members,
    storage,
    value_of,
)
from gemm._engine.frontend.datatypes import Type


def braced(items: tuple[CppExpr, ...], dtype: Any) -> CppExpr:
    """A tuple as an array. C++ makes no narrowing conversion between braces."""
    if isinstance(items, ArrayItems) and items.variable.dtype == dtype:
        return CppExpr(items.variable.token)
    return made(f"{{{', '.join(exactly(item, dtype).text for item in items)}}}", None, *items)


def given_to(variable: Variable, value: Any) -> CppExpr:
    """As the value of this variable or parameter."""
    if variable.length:
        return braced(value, variable.dtype)
    return assigned(value, variable.dtype) if variable.extents is None else value


class Builder:
    def __init__(self, unit: TranslationUnit) -> None:
        self.unit = unit
        self._kept: dict[Hashable, Any] = {}
        self.restart()

    def restart(self) -> None:
        self.outermost: list[CppStatement] = []
        self.body, self.line, self.effect = self.outermost, 0, Effect.NONE
        self.facts: tuple[Linear, ...] = ()

    def emit(self, text: str, effect: Effect = Effect.NONE, **more: Any) -> CppStatement:
        self.effect = max(self.effect, effect)
        self.body.append(CppStatement(text, self.line, **more))
        return self.body[-1]

    @contextmanager
    def nested(self, facts: tuple[Linear, ...] = ()) -> Iterator[list[CppStatement]]:
        """Collect statements apart, knowing these facts as well."""
        outer = self.body, self.facts, self.line
        self.body, self.facts = [], self.facts + facts
        yield self.body
        self.body, self.facts, self.line = outer

    def storage(
        self, key: Hashable, name: str, kind: Type, owner: str = "", arrays: bool = True
    ) -> Any:
        """The same variables in every pass, so that they keep what has been learned of them."""
        if key not in self._kept:
            self._kept[key] = storage(name, kind, owner, arrays)
            self.unit.register(*members(self._kept[key]), lasting=True)
        return self._kept[key]

    def scratch(self, name: str, dtype: Any, length: int = 0, span: Range = ANY) -> Variable:
        """A variable for this pass alone."""
        self.unit.register(variable := Variable(name, dtype, length=length, exact=True))
        variable.include(*span)
        return variable

    def mentions(self, text: str, owners: Collection[str]) -> bool:
        return any(self.unit.variables[token].owner in owners for token in TOKEN.findall(text))

    def depends(self, value: Any, owners: Collection[str]) -> bool:
        return any(self.mentions(code.text, owners) for code in codes(value))

    def forget(self, owners: Collection[str]) -> None:
        self.facts = tuple(fact for fact in self.facts if not self.mentions("".join(fact), owners))

    def assign(self, held: Any, value: Any, kind: Type) -> None:
        pairs = [
            (variable, part)
            for variable, part in matched(held, value, self.unit.turn)
            if getattr(part, "variable", None) is not variable and str(part) != variable.token
        ]
        owners = {variable.owner for variable, _ in pairs} - {""}
        parts = [code for _, part in pairs for code in codes(part)]
        if self.depends(tuple(parts[1:]), owners):  # its first part would spoil the others
            value = self.hold((id(held), "new"), f"new_{min(owners)}", value, kind)
            pairs = matched(held, value, self.unit.turn)
        for variable, part in pairs:
            self.set(variable, part)
        self.forget(owners)

    def set(self, variable: Variable, value: Any) -> None:
        items = [assigned(item, variable.dtype) for item in value] if variable.length else []
        value = given_to(variable, tuple(value) if items else value)
        self.emit(variable.token, value=value, target=variable, items=items)

    def hold(self, key: Hashable, name: str, value: Any, kind: Type) -> Any:
        """Work a value out now, and give the variables that have it."""
        if isinstance(value, CppExpr) and value.value is not None:
            return value
        held = self.storage(key, name, kind)
        self.assign(held, value, kind)
        kept = value_of(held)
        return kept.within(value.low, value.high) if isinstance(value, CppExpr) else kept

    def simple(self, name: str, value: CppExpr) -> CppExpr:
        """The same number, in a form that is fit to repeat."""
        if TOKEN.fullmatch(value.text) or value.value is not None:
            return value
        variable = self.scratch(name, value.dtype, span=(value.low, value.high))
        self.set(variable, replace(value, uncast=None))
        return variable.read()
