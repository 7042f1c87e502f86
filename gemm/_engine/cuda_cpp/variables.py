"""The C++ variables that hold a Python variable's values.

A Python variable may change its type, and hold a tuple or an array. So it is split into *webs*:
the assignments of one type that can reach the same use. A web has a `Variable` for each number
or pointer in its value.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.cuda_cpp import ranges
from gemm._engine.cuda_cpp.code import CppExpr, Effect, fits, is_integer, limits, type_name, whole
from gemm._engine.cuda_cpp.views import PointerView, packed_strides
from gemm._engine.frontend.datatypes import ArrayType, Composite, Method, Number, Static, Type
from gemm._engine.frontend.inference import Specialization
from gemm._engine.frontend.promotion import INT32, INT64, UINT32

# Until `layout` names them, variables stand in the text as numbers between these marks.
TOKEN = re.compile("\x01\\d+\x02")
_numbers = itertools.count()


@dataclass(eq=False)
class Variable:
    name: str
    dtype: np.dtype  # Python's
    owner: str = ""  # the Python variable of which it is a part
    length: int = 0  # if it is an array, which holds a tuple
    derived: bool = False  # a size or a stride, which needs no variable if it never varies
    exact: bool = False  # it must have Python's type, even where a narrower would do
    extents: "list[Variable] | None" = None  # of a pointer: its inner axes, if they are packed
    written: bool = False  # through this pointer
    zeroed: bool = False  # some path reads it before any assignment
    positive: bool = True  # all that it has been given was
    span: ranges.Range | None = None
    revisions: set[int] = field(default_factory=set)  # the passes in which its span grew
    token: str = field(default_factory=lambda: f"\x01{next(_numbers)}\x02")

    @property
    def state(self) -> Hashable:
        return self.span, self.written, self.exact, self.positive

    @property
    def constant(self) -> int | None:
        fixed = self.derived and not self.exact and self.span and self.span[0] == self.span[1]
        return self.span[0] if self.span and fixed else None

    @property
    def stored(self) -> np.dtype:
        """Its type in C++."""
        if self.extents is None and not self.exact and self.dtype.kind in "iu":
            narrow = INT32 if self.dtype.kind == "i" else UINT32
            if self.dtype.itemsize == 8 and fits(*(self.span or (0, 0)), narrow):
                return narrow
        return self.dtype

    @property
    def rows(self) -> str:
        """Such as [16], if it points to arrays."""
        sizes = [extent.constant for extent in self.extents or ()]
        return "".join(f"[{size}]" for size in sizes) if all(sizes) else ""

    def include(self, low: int, high: int, turn: int = 0, is_size: bool = False) -> None:
        """It may hold these values too."""
        self.positive &= is_size or low > 0
        old = self.span or (low, high)
        if is_integer(self.dtype) and (low < old[0] or high > old[1]):
            self.revisions.add(turn)
            if len(self.revisions) > 2:
                low = (ranges.widened(low) if low < 0 else min(low, 1)) if low < old[0] else low
                high = ranges.widened(max(high, 0)) if high > old[1] else high
        least, most = limits(self.dtype)
        self.span = max(min(low, old[0]), least), min(max(high, old[1]), most)

    def read(self, place: str = "") -> CppExpr:
        if self.constant is not None:
            return whole(self.constant)
        low, high = self.span or (0, 0)
        is_size = self.positive and low == 0 < high
        return CppExpr(self.token + place, self.stored, low=low, high=high, is_size=is_size)

    def declaration(self, role: str = "local") -> str:
        """As a "local", a "parameter" or a "result"."""
        kind, name = type_name(self.stored), self.token
        if self.extents is not None:
            kind = kind if self.written or self.exact else f"const {kind}"
            if self.rows:
                return f"{kind} {f'{name}[]' if role == 'parameter' else f'(*{name})'}{self.rows}"
            kind += "*"
        if self.length:
            const = "const " * (role == "parameter")
            return f"{const}{kind} {name if role == 'local' else f'(&{name})'}[{self.length}]"
        return f"{kind}{'&' * (role == 'result')} {name}"


class ArrayVariables(NamedTuple):
    pointer: Variable
    shape: list[Variable]
    strides: list[Variable]  # none, if the layout fixes them
    layout: str


class ArrayItems(tuple[CppExpr, ...]):
    """A tuple whose items lie in one C++ array."""

    variable: Variable


def signature(kind: Type | None) -> Hashable:
    """What C++ needs to know of a type."""
    if isinstance(kind, Composite):
        return kind.kind, kind.fields, *map(signature, kind.items)
    if isinstance(kind, ArrayType):
        return kind.dtype.name, kind.ndim, kind.layout
    if isinstance(kind, Method):
        return kind.name, signature(kind.owner)
    return kind.dtype.name if isinstance(kind, Number) else kind if type(kind) is Static else None


def storage(name: str, kind: Type, owner: str = "", arrays: bool = True) -> Any:
    """Variables for a value of this type. With `arrays`, a tuple of like numbers gets only one."""
    if isinstance(kind, Method):
        return storage(name, kind.owner, owner, arrays)
    if isinstance(kind, Number):
        span = (0, 0) if kind.unsure else None
        return Variable(name, kind.dtype, owner, zeroed=kind.unsure, span=span, positive=not span)
    if isinstance(kind, ArrayType):
        axes = {1: ["size"], 2: ["rows", "cols"]}.get(kind.ndim)
        axes = axes or [f"shape{axis}" for axis in range(kind.ndim)]
        steps = [f"stride{axis}" for axis in range(kind.ndim)] if kind.layout == "A" else []
        shape, strides = (
            [Variable(f"{name}_{word}", INT64, owner, derived=True) for word in words]
            for words in (axes, steps)
        )
        pointer = Variable(name, kind.dtype, owner, extents=shape[1:] if kind.layout == "C" else [])
        return ArrayVariables(pointer, shape, strides, kind.layout)
    if not isinstance(kind, Composite):
        return None
    items, first = kind.items, next(iter(kind.items), None)
    if arrays and kind.kind == "tuple" and not kind.fields and isinstance(first, Number):
        if len({*map(signature, items)}) == 1:
            return Variable(name, first.dtype, owner, len(items), exact=True)
    words = kind.fields or (("present", "") if kind.kind == "optional" else range(len(items)))
    names = (f"{name}_{word}" if word != "" else name for word in words)
    held = [storage(one, item, owner, arrays) for one, item in zip(names, items, strict=True)]
    if kind.kind == "records":
        held[0].pointer.derived = True  # that view only has the shape
    return held


def members(held: Any) -> Iterator[Variable]:
    if isinstance(held, Variable):
        yield held
    elif isinstance(held, list | ArrayVariables):
        for part in held:
            yield from members(part)


def value_of(held: Any) -> Any:
    """A `CppExpr`, a `PointerView`, a tuple of such, or None."""
    if isinstance(held, Variable) and held.length:
        items = ArrayItems(held.read(f"[{place}]") for place in range(held.length))
        items.variable = held
        return items
    if isinstance(held, ArrayVariables):
        pointer, shape = held.pointer, tuple(size.read() for size in held.shape)
        strides = tuple(stride.read() for stride in held.strides)
        if held.layout != "A":
            order = slice(None, None, 1 if held.layout == "C" else -1)
            strides = packed_strides(shape[order])[order]
        view = PointerView(CppExpr(pointer.token), pointer.dtype, shape, strides)
        return replace(view, nested=bool(pointer.rows), holders=(pointer,))
    if isinstance(held, list):
        return tuple(map(value_of, held))
    return held and held.read()


def matched(held: Any, value: Any, turn: int) -> list[tuple[Variable, Any]]:
    """Each variable with its part of the value, which its range now includes."""
    if isinstance(held, Variable):
        for code in value if held.length else [value]:
            held.include(code.low, code.high, turn, code.is_size)
        return [(held, value)]
    if isinstance(held, ArrayVariables):
        sizes = matched(held.shape, value.shape, turn) + matched(held.strides, value.strides, turn)
        if held.pointer.written or held.pointer.exact:
            value.mark_written()
        pointer = (value if value.nested and held.pointer.rows else value.flattened()).pointer
        if held.pointer.rows and not value.nested:
            kind = f"{type_name(value.dtype)} (*){held.pointer.rows}"
            pointer = replace(pointer, text=f"({kind}){pointer}")
        return [(held.pointer, pointer), *sizes]
    pairs = zip(held or (), value or (), strict=False)
    return [pair for part, item in pairs for pair in matched(part, item, turn)]


def codes(value: Any) -> list[CppExpr]:
    if isinstance(value, PointerView):
        return [value.base, value.offset, *value.shape, *value.strides]
    if isinstance(value, tuple):
        return [code for item in value for code in codes(item)]
    return [value] if value else []


def effect_of(value: Any) -> Effect:
    return max((code.effect for code in codes(value)), default=Effect.NONE)


@dataclass(eq=False)
class Web:
    name: str
    type: Type
    assignments: int = 0
    read: bool = False
    becomes: set["Web"] = field(default_factory=set)  # where a join widens it
    held: Any = None
    alias: Any = None  # a declared array or a loop's counter, if that is all that it ever holds

    def reached(self) -> list["Web"]:
        found = [self]
        for web in found:
            found += sorted(web.becomes - {*found}, key=lambda one: str(one.type))
        return [web for web in found if web.read or (web is self and not self.becomes)]


class Webs:
    """`at[place, name]` is the web that an op reads, or that a block (by its index) starts with.

    `of[id(op)]` is the one that an op assigns.
    """

    def __init__(self, function: Specialization) -> None:
        self._parent: dict[Any, Any] = {}
        self._types: dict[Any, Type] = {}
        self._recursive = function.code.recursive
        reads, assigns, joins = self._walk(function)
        changes = []
        for source, target in joins:
            if signature(self._types[source]) == signature(self._types[target]):
                self._parent[self._root(source)] = self._root(target)
            else:
                changes.append((source, target))
        groups = defaultdict(list)
        for node in self._types:
            groups[self._root(node)].append(node)
        webs: dict[Any, Web] = {}
        for nodes in groups.values():
            kinds = [self._types[node] for node in nodes]
            kind = next((one for one in kinds if getattr(one, "unsure", False)), kinds[0])
            webs |= dict.fromkeys(nodes, Web(nodes[0][1], kind))
        for source, target in changes:
            webs[source].becomes.add(webs[target])
            webs[target].assignments += 1
        for node in assigns.values():
            webs[node].assignments += 1
        for node in reads.values():
            webs[node].read = True
        self.at = {place: webs[node] for place, node in reads.items()}
        self.at |= {(i, n): webs[self._node(i, n, k)] for i, n, k in self._entries(function)}
        self.of = {place: webs[node] for place, node in assigns.items()}

    def _root(self, node: Any) -> Any:
        while (parent := self._parent.get(node, node)) != node:
            node = parent
        return node

    def _node(self, place: Any, name: str, kind: Type) -> Any:
        # The jumps of a recursive function are those of its loop, which is not what is printed.
        node = (signature(kind) if self._recursive else place), name
        self._types.setdefault(node, kind)
        return node

    def _entries(self, function: Specialization) -> Iterator[tuple[Any, str, Type]]:
        yield from (("given", name, kind) for name, kind in function.parameters.items())
        for index, block in function.blocks.items():
            yield from ((index, n, k) for n, k in block.entry.items() if not n.startswith("$"))

    def _walk(self, function: Specialization) -> tuple[dict[Any, Any], dict[Any, Any], list[Any]]:
        entries: dict[Any, dict[str, Any]] = defaultdict(dict)
        for place, name, kind in self._entries(function):
            entries[place][name] = self._node(place, name, kind)
        reads: dict[Any, Any] = {}
        joins = [(entries["given"][name], node) for name, node in entries[0].items()]
        assigns: dict[Any, Any] = dict(entries["given"])
        for index, block in function.blocks.items():
            now = dict(entries[index])
            for typed in block.ops:
                op = typed.op
                reads |= {(id(typed), name): now[name] for name in op.args if name in now}
                if op.target and not op.target.startswith("$") and op.data != "not None":
                    kind = getattr(typed.meaning, "type", None) or typed.operands[0].type
                    now[op.target] = assigns[id(typed)] = self._node(id(typed), op.target, kind)
            for after in block.successors:
                joins += [(now[name], node) for name, node in entries[after].items() if name in now]
        return reads, assigns, joins
