"""Find a function's index arithmetic, by following values back from its indices and loop bounds.

Signed overflow is undefined in C++. So any other sum or product that may overflow is done unsigned.
"""

import operator as op
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any

from gemm._engine.cuda_cpp.specialize import typed_ops
from gemm._engine.cuda_cpp.variables import Webs
from gemm._engine.frontend.datatypes import ArrayType
from gemm._engine.frontend.inference import Specialization, TypedOp
from gemm._engine.frontend.promotion import INT64
from gemm._engine.rules.base import Operand

PRODUCTS = {op.mul, op.lshift, op.pow}
PASSING_ON = PRODUCTS | {op.add, op.sub, op.neg, min, max, abs, int, INT64}
PASSING_ON |= {"move", "tuple", slice}
INDEX, REDUCED = "<index>", "<reduced>"  # a hash is reduced to make an index of it
Graph = dict[Hashable, set[Hashable]]


def _reached(start: Hashable, *graphs: Graph) -> set[Hashable]:
    found, pending = set[Hashable](), {start}
    while pending:
        found |= pending
        pending = {new for graph in graphs for old in pending for new in graph[old]} - found
    return found


class IndexArithmetic:
    """A value is a web, or the name of a temporary."""

    def __init__(self, function: Specialization) -> None:
        self.webs = Webs(function)
        self._sources: Graph = defaultdict(set)
        self._bounds: Graph = defaultdict(set)
        self._tuples: dict[Hashable, list[Hashable]] = {}
        for typed in typed_ops(function):
            self._note(typed)
        self._found = {
            INDEX: _reached(INDEX, self._sources, self._bounds),
            REDUCED: _reached(REDUCED, self._sources),
        }

    def __contains__(self, typed: TypedOp) -> bool:
        result, indices = self._result(typed), self._found[INDEX]
        if typed.key in PRODUCTS and result in self._found[REDUCED]:
            return False
        if typed.key in (op.add, op.sub) and indices >= {*self._values(typed, *typed.operands)}:
            return True
        return result in indices or any(isinstance(x.type, ArrayType) for x in typed.operands)

    def _result(self, typed: TypedOp) -> Hashable:
        return self.webs.of.get(id(typed), typed.op.target)

    def _values(self, typed: TypedOp, *operands: Operand) -> Iterator[Hashable]:
        for one in operands:
            yield from self._values(typed, *one.parts)
            if one.name:
                yield self.webs.at.get((id(typed), one.name), one.name)

    def _note(self, typed: TypedOp) -> None:
        key, result, sources = typed.key, self._result(typed), self._sources
        given: Any = typed.operands
        values = [*self._values(typed, *given)]
        if isinstance(typed.meaning, Specialization):
            callee = IndexArithmetic(typed.meaning)
            for name, one in zip(typed.meaning.parameters, given, strict=False):
                for use, found in callee._found.items():
                    if callee.webs.of[name] in found:
                        sources[use].update(self._values(typed, one))
            return
        if key == "tuple" and len(values) == len(given):
            self._tuples[result] = values
        items = self._tuples.get(values[0]) if values else None
        if key in PASSING_ON:
            sources[result].update(values)
        elif key == "unpack" and items:
            self._tuples[result] = items
        elif key == "getitem" and items and getattr(given[1].type, "literal", False):
            sources[result].add(items[given[1].type.value])
        elif key in (op.floordiv, op.mod, divmod):
            sources[result if key is op.floordiv else REDUCED].update(values[:1])
            for value in (result, *values[:1]):
                self._bounds[value].update(values[1:])
        elif key in (op.rshift, op.and_, op.xor):
            sources[REDUCED].update(values)
        elif key in (op.lt, op.le, op.gt, op.ge):
            for value in values:
                self._bounds[value].update(values)
        elif key is range:
            sources[INDEX].update(values)
        for array, index in pairwise(given):
            if isinstance(array.type, ArrayType) and key != "tuple":
                sources[INDEX].update(self._values(typed, index))
