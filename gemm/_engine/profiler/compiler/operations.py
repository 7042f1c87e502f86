"""What each operation of the tracer's program becomes in the graph."""

import math
import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gemm._engine.errors import TraceError
from gemm._engine.frontend.datatypes import ArrayType, Composite, Method, Number, Static, Type
from gemm._engine.frontend.program import Instruction
from gemm._engine.frontend.source import Function
from gemm._engine.profiler.compiler import prices
from gemm._engine.profiler.compiler.graph import (
    BY_THREAD,
    AffineSum,
    BlockCopy,
    Bounds,
    Graph,
    MemoryOperation,
    Node,
    Subarray,
    is_known,
    nest,
    simplest,
)
from gemm._engine.profiler.compiler.prices import FREE, ONE, Price
from gemm._engine.rules.records import are_records
from gemm._engine.run.events import Machine
from gemm._engine.run.lanes import Batch, Launch
from gemm._engine.run.memory import Array, View
from gemm.intrinsics.base import Intrinsic

COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne", "more"}
REARRANGING = {"move", "part", "tuple", "join tuples", "unpack", "slice", "array_like"}
MOST_ELEMENTS_IN_REGISTERS = 512


@dataclass
class PathState:
    """What holds on one path through the code.

    Besides variables, `values` has each element of a local array, under (array, offset), and the
    latest store to each memory, under its `memory_of`. A load depends on that store.
    """

    values: dict[Any, Any]
    at_least: Bounds = frozenset()  # what the branches taken have proved

    def copy(self) -> "PathState":
        return PathState(dict(self.values), self.at_least)


def memory_of(array: Array) -> Any:
    """The compiler must assume that any two arguments overlap."""
    return ("global",) if array.space == "global" else (array.buffer,)


def bounds(test: Node, holds: bool) -> Bounds:
    """What it proves that a comparison holds, or that it does not."""
    if not test.compared or test.kind not in ("lt", "le", "gt", "ge"):
        return frozenset()
    excess = test.compared[1] * (1 if (test.kind[0] == "g") == holds else -1)
    return frozenset([(excess.terms, ((test.kind[1] == "t") == holds) - excess.constant)])


def _is_integer(kind: Type) -> bool:
    return isinstance(kind, Number) and kind.dtype.kind in "iu"


def _fused_bits(name: str, args: list[Any]) -> tuple[str, list[Any]]:
    """One instruction rotates a word, or takes the `^` of three. Random generators do both."""
    for i, arg in enumerate(args if name in ("or_", "xor") else ()):
        terms = list(AffineSum.of(arg).terms)
        inner = terms[0][0] if len(terms) == 1 and terms[0][1] == 1 else None
        if inner and (name, inner.kind) == ("xor", "xor"):
            return "xor3", [*inner.operands, args[1 - i]]
        if inner and (name, inner.kind) == ("or_", "rshift") and is_known(inner.operands[1]):
            shifted_left = AffineSum.of(inner.operands[0]) * 2 ** (64 - int(inner.operands[1]))
            if AffineSum.of(args[1 - i]) == shifted_left:
                return "rotate", list(inner.operands)
    return name, args


@dataclass
class GraphBuilder:
    graph: Graph
    fastmath: set[Function]  # a device function does not inherit the option
    in_memory: frozenset[Array]  # local arrays that cannot be kept in registers
    indexed_at_run_time: set[Array] = field(default_factory=set)
    used: set[Any] = field(default_factory=set)  # accesses, arithmetic and local elements
    state: PathState = field(init=False)
    visit: BlockCopy = field(init=False)

    def __post_init__(self) -> None:
        self._machine = Machine(Batch(Launch((1,), (1,), 0), np.arange(1)), [])

    def apply(self, instruction: Instruction, args: list[Any]) -> Any:
        self.graph.site = self._machine.site = instruction.site
        key, kinds, result = instruction.operation
        if (name := prices.name_of(key)) == "step":
            return None
        if isinstance(result, Method):  # at run time it is its owner
            return args[0]
        if name in ("grid", "gridsize", "lanemask_lt") or (
            name == "getattr" and isinstance(kinds[0], Static) and isinstance(result, Number)
        ):
            return self._special_register(name, kinds, result)
        if (instruction.pure or name == "pin_index") and is_known(tuple(args)):
            try:
                return self._from_run_time(instruction.run(self._machine, *args))
            except TraceError:  # such as a step of zero, on a path that no thread takes
                return self.unknown(result, "fault", FREE)
        if instruction.loads or instruction.stores:
            return self._touch(instruction, name, args)
        if not instruction.pure or name == "print":
            return self._among_threads(instruction, name, args)
        if name in REARRANGING and is_known(args[1:] if name == "unpack" else ()):
            return self._rearranged(instruction, name, args)
        if (found := self._structure(instruction, name, args)) is not None:
            return found
        if isinstance(result, Number) and all(isinstance(kind, Number) for kind in kinds):
            return self._arithmetic(instruction, name, args)
        return self.unknown(result, name, Price(integer=2), *args)

    def unknown(self, kind: Type, name: str, price: Price, *args: Any) -> Any:
        return self.shaped(kind, self.graph.node(name, price, *args))

    def shaped(self, kind: Type, node: Node) -> Any:
        """A value of this type, all of whose numbers come from `node`."""

        def part(index: int, of: Type) -> Any:
            return self.shaped(of, self.graph.node("part", FREE, node, index))

        if isinstance(kind, Composite):
            return tuple(part(i, item) for i, item in enumerate(kind.items))
        if isinstance(kind, ArrayType):
            numbers = [part(i, Number(np.dtype(np.int64))) for i in range(2 * kind.ndim + 1)]
            shape, strides = tuple(numbers[1 : kind.ndim + 1]), tuple(numbers[kind.ndim + 1 :])
            if kind.layout != "A" and kind.ndim:
                one = (np.int64(1),)
                strides = strides[:-1] + one if kind.layout == "C" else one + strides[1:]
            return Subarray(min(kind.origins, key=lambda a: a.name), numbers[0], shape, strides)
        if not isinstance(kind, Number):
            return None
        node.registers = max(node.registers, kind.dtype.itemsize // 4)
        node.never_negative |= kind.dtype.kind == "u" and kind.dtype.itemsize < 8
        return AffineSum.of(node) if _is_integer(kind) else node

    def _from_run_time(self, value: Any) -> Any:
        if isinstance(value, View) and isinstance(value.array, Array):
            return Subarray(value.array, value.offset, value.shape, value.strides)
        if isinstance(value, tuple):
            return tuple(map(self._from_run_time, value))
        return value.ravel()[0] if isinstance(value, np.ndarray) else value

    def _special_register(self, name: str, kinds: tuple[Type, ...], result: Type) -> Any:
        which = f"{name} {kinds!r}"
        price = prices.POSITION if name.startswith("grid") else Price(integer=1, other=1)
        varies = BY_THREAD * (name == "grid" or "threadIdx" in which or "lane" in which)
        if isinstance(result, Composite):
            axes = range(len(result.items))
            return tuple(AffineSum.of(self.graph.node(name, price, i, varies=varies)) for i in axes)
        which = name if name.startswith("grid") else which
        return AffineSum.of(self.graph.node(which, price, varies=varies))

    # Tuples, views and loops

    def _rearranged(self, instruction: Instruction, name: str, args: list[Any]) -> Any:
        _, kinds, result = instruction.operation
        if name == "move":
            return self._converted(args[0], kinds[0], result)
        if name == "slice":
            return (None, args[0], None) if len(args) == 1 else (*args, None)[:3]
        return instruction.run(self._machine, *args)

    def _structure(self, instruction: Instruction, name: str, args: list[Any]) -> Any:
        """The result of an operation on tuples, views or ranges; None for any other."""
        _, kinds, result = instruction.operation
        first: Any = args[0] if args else None
        what = getattr(kinds[0], "kind", "") if kinds else ""
        if name in ("range", "unrolled"):
            start, _, step = (0, args[0], 1) if len(args) == 1 else (*args, 1)[:3]
            divide = FREE if is_known(step) else prices.of_division(operator.floordiv, None, True)
            setup = self.graph.node("range", prices.RANGE_START, *args)
            count = self.unknown(Number(np.dtype(np.int64)), "count", divide, setup)
            return simplest(AffineSum.of(start)), simplest(AffineSum.of(step)), count
        if name == "item" and "range" in what:
            if is_known(args[1]):
                offset = AffineSum.of(first[1]) * int(args[1])
                return simplest(AffineSum.of(first[0]) + offset, getattr(result, "dtype", None))
            counts_up = is_known(first) and min(first) >= 0
            item = self.graph.node("sum", prices.RANGE_ITEM, *first[:2], args[1])
            item.never_negative, item.registers = counts_up, 2
            return AffineSum.of(item)
        if what == "records" and name in ("getitem", "getattr"):
            return self._of_records(first, args[1], kinds)
        if isinstance(first, Subarray):
            if name == "getitem":
                return self._view(first, args[1], kinds[1])
            attribute = str(getattr(kinds[-1], "value", ""))
            if name == "getattr" and attribute == "size":
                sizes = first.shape
                return (
                    math.prod(sizes) if is_known(sizes) else self.unknown(result, name, FREE, sizes)
                )
            if name in ("len", "length") or attribute == "shape":
                return first.shape if attribute else first.shape[0]
        elif (what == "tuple" and name in ("getitem", "item", "getattr") and is_known(args[1])) or (
            name in ("len", "length") and (what == "tuple" or "range" in what)
        ):
            return instruction.run(self._machine, *args)
        return None

    def _of_records(self, views: tuple[Subarray, ...], index: Any, kinds: tuple[Any, ...]) -> Any:
        """A field, or some of the records. A record's fields share one address."""
        whole, name = views[0], getattr(kinds[1], "value", None)
        if isinstance(name, str):
            return views[kinds[0].fields.index(name)] if name in kinds[0].fields else None
        part, axes = self._view(whole, index, kinds[1]), len(whole.shape)
        return tuple(
            Subarray(array, part.offset, part.shape + shape[axes:], part.strides + strides[axes:])
            for array, _, shape, strides in views
        )

    def _view(self, span: Subarray, index: Any, kind: Type) -> Subarray:
        """The part of an array that an index picks. An element is a view with no axes."""
        several = isinstance(kind, Composite) and kind.kind == "tuple"
        indices, kinds = (index, getattr(kind, "items", ())) if several else ((index,), (kind,))
        offset, shape, strides = AffineSum.of(span.offset), [], []
        for position, of, size, stride in zip(indices, kinds, span.shape, span.strides):  # noqa: B905
            if not isinstance(of, Number):  # a slice keeps its axis
                whole = position is None or all(bound is None for bound in position)
                length = self.graph.node("slice", Price(integer=12), position, size)
                shape.append(size if whole else AffineSum.of(length))
                strides.append(stride)
                position = 0 if whole or position[0] is None else AffineSum.of(length)
            elif of.dtype.kind == "i" and not self._never_negative(AffineSum.of(position)):
                position = self._wrapped(AffineSum.of(position), size)
            offset += self.graph.product(AffineSum.of(position), AffineSum.of(stride))
        rest = len(indices)
        shape += span.shape[rest:]
        return Subarray(
            span.array, simplest(offset), tuple(shape), (*strides, *span.strides[rest:])
        )

    def _wrapped(self, index: AffineSum, size: Any) -> AffineSum:
        if not index.terms:
            return index + AffineSum.of(size)
        price = prices.WRAP_IN_FIXED_SIZE if is_known(size) else prices.WRAP
        return AffineSum.of(self.graph.node("wrap", price, index, size, registers=2))

    def _never_negative(self, value: AffineSum) -> bool:
        if value.constant >= 0 and all(n.never_negative and by > 0 for n, by in value.terms):
            return True
        proved = self.state.at_least
        return any(terms == value.terms and low + value.constant >= 0 for terms, low in proved)

    # Arithmetic

    def _converted(self, value: Any, have: Type, want: Type) -> Any:
        if not isinstance(have, Number) or not isinstance(want, Number) or have.dtype == want.dtype:
            return value
        if is_known(value):
            return np.asarray(value).astype(want.dtype)[()]
        if _is_integer(have) and _is_integer(want):
            if want.dtype.kind == "u" and not self._never_negative(value):
                if want.dtype.itemsize < 8:  # cutting it short is free, and proves its sign
                    return self.unknown(want, "sum", FREE, self.graph.total(value, words=1))
            return value
        price = prices.of_conversion(have.dtype, want.dtype)
        return self.unknown(want, f"{have.dtype} to {want.dtype}", price, value)

    def _arithmetic(self, instruction: Instruction, name: str, args: list[Any]) -> Any:
        key, kinds, result = instruction.operation
        assert isinstance(result, Number)
        if isinstance(key, np.dtype) or key in (int, float):
            return self._converted(args[0], kinds[0], result)
        dtypes = [kind.dtype for kind in (*kinds, result) if isinstance(kind, Number)]
        if all(dtype.kind in "biu" for dtype in dtypes):
            return self._of_integers(instruction, name, args)
        common = Number(result.dtype if result.dtype.kind in "fc" else np.result_type(*dtypes[:-1]))
        if name == "pow" and is_known(args[1]) and args[1] in (2, 3, 4):
            name, args, kinds = "mul", [args[0]] * 2, (kinds[0],) * 2
        elif name == "pow" and is_known(args[1]) and _is_integer(kinds[1]):
            name, args, kinds = f"power {args[1]}", args[:1], kinds[:1]
        args = [self._converted(*pair, common) for pair in zip(args, kinds, strict=True)]
        if name in ("add", "sub") and common.dtype.kind == "f":
            for i, arg in enumerate(args):
                if isinstance(arg, Node) and arg.kind == "mul":  # they fuse
                    name, args = "fma", [name, i, arg.number, *arg.inputs, args[1 - i]]
                    break
        fast = instruction.site.function in self.fastmath
        if name == "truediv" and is_known(args[1]):
            approximate = fast and common.dtype.itemsize == 4
            name = "mul" if approximate or np.frexp(abs(args[1]))[0] == 0.5 else name
        node = self.graph.node(name, prices.of_floats(name, common.dtype, fast), *args)
        self.used.add(node)
        return self.shaped(result, node)

    def _of_integers(self, instruction: Instruction, name: str, args: list[Any]) -> Any:
        key, kinds, result = instruction.operation
        assert isinstance(result, Number)
        if name == "truth" and isinstance(args[0], Node):
            return args[0]
        left, right = AffineSum.of(args[0]), AffineSum.of(args[-1])
        if name in ("add", "sub"):
            return simplest(key(left, right), result.dtype)
        if name == "advance":
            return left + AffineSum(constant=1)
        if name == "mul":
            return simplest(self.graph.product(left, right), result.dtype)
        if name == "lshift" and not right.terms:
            return left * 2**right.constant
        wide = any(node.registers > 1 for node, _ in left.terms | right.terms)
        price = Price(integer=1 + wide)
        if name in COMPARISONS:
            price = FREE if name == "more" else price
            node = self.graph.node(name, price, left, right, compared=(instruction, left - right))
            node.proves = bounds(node, True)
            return node
        positive = [
            self._never_negative(AffineSum.of(arg))
            or getattr(kind, "dtype", result.dtype).kind == "u"
            for arg, kind in zip(args, kinds, strict=True)
        ]
        if name in ("floordiv", "mod"):
            price = prices.of_division(key, args[1], positive[0])
        elif name in ("min", "max", "pow"):
            price = Price(integer=2 * price.integer)
        name, args = _fused_bits(name, args)
        node = self.graph.node(name, price, *args)
        node.never_negative = any(positive) if name in ("and_", "max") else all(positive)
        value = self.shaped(result, node)
        node.registers = 1 + wide
        return value

    # Memory, and other threads

    def effect(self, kind: str, price: Price, *args: Any) -> Node:
        """A node that is kept whether or not anything uses it."""
        node = self.graph.new_node(kind, price, args, self.varying())
        self.visit.effects.append(node)
        self.used.add(node)
        return node

    def varying(self) -> int:
        """The `varies` of a value that may differ whenever this place is reached."""
        return BY_THREAD + sum(loop.bit for loop in nest(self.visit.loop))

    def _among_threads(self, instruction: Instruction, name: str, args: list[Any]) -> Any:
        result = instruction.operation.result
        if name == "pin_index":
            return self.unknown(
                result, name, FREE, self.graph.total(AffineSum.of(args[0]), words=1)
            )
        if name == "mma":
            return self.unknown(result, name, Price(tensor=1), *args)
        if name == "pin_loads":
            return None
        kind = "barrier" if "syncthreads" in name else "shuffle" if "_sync" in name else name
        node = self.effect(kind, ONE, *args)
        if "sync" in name and kind != "shuffle":
            for key in [key for key in self.state.values if key[1:] == ()]:
                self.state.values[key] = node
        return self.shaped(result, node)

    def _touch(self, instruction: Instruction, name: str, args: list[Any]) -> Any:
        key, kinds, result = instruction.operation
        places = [
            self._element(span, args[i + 1], kinds[i + 1], isinstance(key, Intrinsic))
            for i, span in enumerate(args[:-1])
            if isinstance(span, Subarray)
        ]
        if kinds and are_records(kinds[0]) and isinstance(kinds[1], Static):
            one = self._of_records(args[0], args[1], kinds)
            places = [(one.array, AffineSum.of(one.offset))] if isinstance(one, Subarray) else []
        if not places:  # by way of `.flat`, `zip` and the like
            array = min(instruction.stores | instruction.loads, key=lambda a: a.name)
            places = [(array, AffineSum.of(self.graph.node("index", Price(integer=4), *args)))]
        array, offset = places[0]
        value = self._converted(args[-1], kinds[-1], Number(array.dtype))
        if array.space == "local" and array not in self.in_memory:
            if offset.terms or math.prod(array.shape) > MOST_ELEMENTS_IN_REGISTERS:
                self.indexed_at_run_time.add(array)
            else:
                self.used.add((array, offset.constant))
                if instruction.stores:
                    self.state.values[array, offset.constant] = value
                    return None
                return self.state.values.get((array, offset.constant), array.dtype.type(0))
        if not instruction.stores:
            return self._load(array, offset, name, result)
        if len(places) == 2:  # an asynchronous copy, for which nobody waits yet
            source = self._address(*places[1])
            node = self.effect("copy", ONE, self._address(array, offset), source, value)
            node.access = MemoryOperation(places[1][0], "read", places[1][1])
            return None
        memory, action = memory_of(array), "atomic" if "atomic" in str(key) else "write"
        kind = "increment" if name == "add" and is_known(value) and value == 1 else action
        node = self.effect(
            kind, ONE, self._address(array, offset), value, self.state.values[memory]
        )
        node.access = MemoryOperation(array, action, offset)
        if action == "write":
            self.state.values[memory] = node
        return self.shaped(result, self.graph.node("returned", FREE, node))

    def _element(
        self, span: Subarray, index: Any, kind: Type, trusted: bool
    ) -> tuple[Array, AffineSum]:
        if trusted:  # an intrinsic's index is never negative
            unsigned = Number(np.dtype(np.uint64))
            several = isinstance(index, tuple)
            kind = Composite("tuple", (unsigned,) * len(index)) if several else unsigned
        return span.array, AffineSum.of(self._view(span, index, kind).offset)

    def _address(self, array: Array, offset: AffineSum) -> Node:
        """The constant part costs nothing: a load or a store has room for it."""
        words = 2 if array.space == "global" else 1
        stepped = sorted((node for node, _ in offset.terms if node.stepped), key=lambda n: n.number)
        rest = frozenset(term for term in offset.terms if not term[0].stepped)
        parts = self.graph.total(AffineSum(rest), words), *stepped
        price = Price(integer=words) if offset.terms else FREE
        return self.graph.node("address", price, *parts, array.name, offset.terms, registers=words)

    def _load(self, array: Array, offset: AffineSum, name: str, result: Type) -> Any:
        latest = self.state.values[memory_of(array)]
        where = self._address(array, offset), latest, offset.constant, name
        node = self.graph.node("read", ONE, *where, access=MemoryOperation(array, "read", offset))
        if node.made_in is None or node.made_in.number >= self.visit.number:
            node.made_in = self.visit
        self.used.add(node)
        return self.shaped(result, node)
