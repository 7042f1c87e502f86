"""Put a typed function's one-operation statements back together as expressions."""

import ast
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gemm._engine.cuda_cpp import functions
from gemm._engine.cuda_cpp.arithmetic import assigned, cast, choose, is_wrapped, logical, negated
from gemm._engine.cuda_cpp.builder import Builder
from gemm._engine.cuda_cpp.code import FALSE, TRUE, CppExpr, Effect, call, literal, whole
from gemm._engine.cuda_cpp.operations import OperationPrinter, merged
from gemm._engine.cuda_cpp.overflow import IndexArithmetic
from gemm._engine.cuda_cpp.ranges import MAX_SIZE, narrowed
from gemm._engine.cuda_cpp.specialize import typed_ops
from gemm._engine.cuda_cpp.variables import Web, effect_of, members, signature, value_of
from gemm._engine.errors import Unsupported
from gemm._engine.frontend import ir
from gemm._engine.frontend.datatypes import (
    NONE,
    Composite,
    Number,
    Type,
    constant_value,
    is_optional,
)
from gemm._engine.frontend.inference import Specialization, TypedOp
from gemm._engine.frontend.promotion import BOOL, UINT32
from gemm._engine.frontend.recursion import RETURNED
from gemm._engine.rules.base import Operand, Typed

TRUTH = Number(BOOL)
Thunk = Callable[[], Any]


def _constant(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    return None if value is None else literal(value)


class Expressions:
    """A value is a `CppExpr`, a `PointerView`, a tuple of values, or None if it is static."""

    def __init__(self, out: Builder, function: Specialization, call: Callable[..., Any]) -> None:
        self.out, self.function, self._call = out, function, call
        self._indexing = IndexArithmetic(function)
        self.webs = self._indexing.webs
        self.by_node: dict[Any, list[TypedOp]] = defaultdict(list)
        self.definitions: dict[str, list[TypedOp]] = defaultdict(list)  # of the temporaries
        self.order: dict[int, int] = {}
        self._uses: Counter[str] = Counter()
        for typed in typed_ops(function):
            if typed.op.data not in ("not None", "pop", "push"):
                self.order[id(typed)] = len(self.order)
                self.by_node[typed.op.node].append(typed)
                self.definitions[typed.op.target or ""].append(typed)
                self._uses.update(typed.op.args)
        ops = (op for block in function.code.blocks for op in block.ops if op.data != "pop")
        self._assignments = Counter(op.target for op in ops)

    def restart(self) -> None:
        self.known: dict[str, Any] = {}  # the temporaries' values
        self.destinations: dict[int, tuple[Any, Type]] = {}  # by call: where its results go
        self.operations = OperationPrinter(self.out, self.function, self.results)

    def op(self, node: Any, rule: str) -> TypedOp | None:
        """The last that applies this rule there, unless the compiler has dropped it."""
        named = (one for one in self.by_node[node][::-1] if isinstance(one.op.data, str))
        return next((one for one in named if one.op.data == rule), None)

    def held(self, web: Web) -> Any:
        # An array parameter is the caller's own, so a tuple that changes must come apart.
        changed = web.name in self.function.parameters and web.assignments > 1
        given = web is self.webs.of.get(web.name)
        arrays = not (given and (changed or not self.function.callers))
        return self.out.storage(web, web.name, web.type, web.name, arrays)

    def converted(self, value: Any, have: Type, want: Type) -> Any:
        if is_optional(have) and isinstance(have, Composite) and isinstance(want, Number):
            value, have = value[1], have.items[1]
        if signature(have) == signature(want) or None in (signature(have), signature(want)):
            return value
        expr = ir.expression(ir.converted(ir.operand(0, have), have, want))
        return self.operations.value(expr, [value])

    def read(self, operand: Operand, reader: TypedOp) -> Any:
        if operand.parts:
            return tuple(self.read(part, reader) for part in operand.parts)
        if operand.name is None:
            return _constant(constant_value(operand.type))
        if web := self.webs.at.get((id(reader), operand.name)):
            value = web.alias or value_of(self.held(web))
        else:
            value = self.temporary(operand.name, operand.type, reader)
        if operand.item is not None:
            value = value[operand.item]
        if isinstance(operand.type, Number):
            return narrowed(value[1] if isinstance(value, tuple) else value, self.out.facts)
        return value

    def temporary(self, name: str, kind: Type, reader: TypedOp | None = None) -> Any:
        if name not in self.known:
            first = self.definitions[name][0]
            if self._assignments[name] > 1:
                if reader and any(x.name == name and x.item is not None for x in reader.operands):
                    raise Unsupported("give this tuple a name before unpacking it with *")
                self.known[name] = self._joined(name, kind)
            else:
                value = self.result(first)
                if self._uses[name] > 1 and effect_of(value) is Effect.WRITES:
                    value = self.out.hold(name, "value", value, self.type_of(first))
                self.known[name] = value
        return self.known[name]

    @staticmethod
    def type_of(typed: TypedOp) -> Type:
        meaning: Any = typed.meaning
        return meaning.result if isinstance(meaning, Specialization) else meaning.type

    def operands(self, typed: TypedOp, given: Sequence[Operand] | None = None) -> list[Any]:
        """In Python's order: C++ may work out those of one expression in any."""
        given = typed.operands if given is None else given
        out, values, ends = self.out, [None] * len(given), {}

        def turn(place: int) -> int:
            made = self.definitions.get(name := given[place].name or "?")
            return self.order[id(made[0])] if made and name.startswith("$") else -1

        places = sorted(range(len(given)), key=turn)
        caused = {}
        for place in places:
            before, out.effect = out.effect, Effect.NONE
            start = len(out.body)
            values[place] = self.read(given[place], typed)
            ends[place] = len(out.body)
            caused[place] = max(effect_of(values[place]), out.effect if ends[place] > start else 0)
            out.effect = max(before, out.effect)
        later = 0
        for place in places[::-1]:
            own = effect_of(values[place])
            if own + later > Effect.WRITES or (own is Effect.WRITES and self._may_repeat(typed)):
                with out.nested() as early:
                    key = id(typed), place
                    values[place] = out.hold(key, "value", values[place], given[place].type)
                out.body[ends[place] : ends[place]] = early
            later = max(later, caused[place])
        return values

    @staticmethod
    def _may_repeat(typed: TypedOp) -> bool:
        """Whether its text may have an operand twice, or not at all."""
        once = (operator.add, operator.sub, operator.lt, operator.eq, "truth", "setitem", "move")
        return not (isinstance(typed.key, np.dtype) or typed.key in once)

    def result(self, typed: TypedOp) -> Any:
        op, meaning = typed.op, typed.meaning
        if op.args == (RETURNED,):
            passed = [one for one in self.by_node[op.node] if one.op.data == "pass on"]
            given = [one.operands[0] for one in passed]
            values = [*map(self.read, given, passed)]
            for i, value in enumerate(values):
                if effect_of(value) is Effect.WRITES:
                    values[i] = self.out.hold((id(typed), i), "value", value, given[i].type)
            return self._call(typed, None, values, given)
        values = self.operands(typed)
        if isinstance(meaning, Specialization):
            return self._call(typed, meaning, values, typed.operands)
        if not isinstance(meaning, Typed):
            return None  # a variable that nothing uses has clashing types
        if typed.key == "cuda.nanosleep":
            self.out.emit(f"{call('__nanosleep', None, assigned(values[0], UINT32))};")
        if not meaning.build:
            return self._fixed(typed, meaning.type)
        types = [operand.type for operand in typed.operands]
        dtypes = [kind.dtype for kind in types if isinstance(kind, Number)]
        if isinstance(typed.key, str) and (own := functions.by_own_name(typed.key, values, dtypes)):
            return own
        expr = ir.expression(meaning.build(*map(ir.operand, range(len(types)), types)))
        value = self.operations.value(expr, values, typed, typed not in self._indexing)
        if isinstance(value, CppExpr) and typed.key == "getattr" and op.node.attr == "size":
            return value.within(0, MAX_SIZE)
        if isinstance(value, CppExpr) and not is_wrapped(value):
            return replace(value, uncast=None)  # a cast that the user wrote stays
        return value

    def _fixed(self, typed: TypedOp, kind: Type) -> Any:
        value, op = constant_value(kind), typed.op
        if isinstance(kind, Number) and op.kind == "global":
            return self.out.unit.constant(op.data, value)
        if isinstance(kind, Number) and isinstance(op.node, ast.Constant) and kind.literal:
            hexadecimal = self.function.function.text(op.node).lower().startswith("0x")
            return whole(kind.value, hexadecimal=hexadecimal)
        return _constant(value)

    def results(self, typed: TypedOp, kind: Type, given: Sequence[CppExpr]) -> Any:
        """Where a call puts a tuple: in the variables that it is assigned to, if it safely can."""
        held = self.out.storage((id(typed), "results"), self._named(typed), kind)
        direct, wanted = self.destinations.get(id(typed), (None, NONE))
        if signature(wanted) == signature(kind):
            owners = {variable.owner for variable in members(direct)} - {""}
            shapes = ([one.length for one in members(way)] for way in (direct, held))
            if operator.eq(*shapes) and not self.out.depends(tuple(given), owners):
                held = direct
                self.out.forget(owners)
        for variable in members(held):
            variable.exact = True
        return held

    def _named(self, typed: TypedOp) -> str:
        name = ast.unparse(getattr(typed.op.node, "func", typed.op.node)).rpartition(".")[2]
        if name.startswith("load"):
            return "loaded"
        return f"from_{name}" if name.isidentifier() else "items"

    # Expressions that branch

    def branch(self, key: Any, kind: Type, test: CppExpr, then: Thunk, otherwise: Thunk) -> Any:
        """`then() if test else otherwise()`."""
        out = self.out
        if test.value is not None:
            return then() if test.value else otherwise()
        with out.nested(test.if_true) as first:
            a = then()
        with out.nested(test.if_false) as second:
            b = otherwise()
        if not first and not second:
            if signature(kind) == "bool" and (b is FALSE or a is TRUE):
                return logical("&&", test, a) if b is FALSE else logical("||", test, b)
            if isinstance(a, CppExpr):
                return choose(test, a, b)
            if max(test.effect, effect_of((a, b))) is not Effect.WRITES:
                return merged(choose, test, a, b)
        held = out.storage((key, "chosen"), "chosen", kind)
        for body, value in ((first, a), (second, b)):
            with out.nested() as last:
                out.assign(held, value, kind)
            body += last
        out.emit(f"if ({test})", body=first, otherwise=second)
        return value_of(held)

    def all_or_any(self, key: Any, conjunction: bool, tests: Sequence[Thunk]) -> CppExpr:
        first = tests[0]()
        if len(tests) == 1:
            return first
        rest = partial(self.all_or_any, key, conjunction, tests[1:])
        ways = (rest, lambda: FALSE) if conjunction else (lambda: TRUE, rest)
        return self.branch((key, len(tests)), TRUTH, first, *ways)

    def test(self, node: Any) -> CppExpr:
        """A condition. It is a literal where the compiler drops one of the two ways."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negated(self.test(node.operand))
        if isinstance(node, ast.BoolOp):
            tests = [partial(self.test, value) for value in node.values]
            return self.all_or_any(node, isinstance(node.op, ast.And), tests)
        truth = self.op(node, "truth")
        return self.result(truth) if truth else FALSE

    def _joined(self, name: str, kind: Type) -> Any:
        """A temporary that each of several paths assigns."""
        node, made = self.function.code.nodes[name], self.definitions[name]

        def arm(typed: TypedOp) -> Any:
            return self.converted(self.result(typed), self.type_of(typed), kind)

        if isinstance(node, ast.Compare):
            return self.all_or_any(name, True, [partial(self.result, typed) for typed in made])
        if isinstance(node, ast.IfExp):
            test = self.test(node.test)
            if len(made) == 2:
                return self.branch(name, kind, test, *(partial(arm, typed) for typed in made))
            if test.effect is Effect.WRITES:
                self.out.emit(f"{test};")
            return arm(made[0])
        conjunction = isinstance(node.op, ast.And)
        if signature(kind) == "bool":
            return self.all_or_any(name, conjunction, [partial(arm, typed) for typed in made])

        def first_of(ops: list[TypedOp]) -> Any:
            value = arm(ops[0])
            if len(ops) == 1:
                return value
            if not isinstance(value, CppExpr):
                raise Unsupported(f"C++ has no `and` or `or` of {kind}")
            value = self.out.simple("value", value)
            rest, itself = partial(first_of, ops[1:]), lambda: value
            ways = (rest, itself) if conjunction else (itself, rest)
            return self.branch((name, len(ops)), kind, cast(value, BOOL), *ways)

        return first_of(made)
