"""Values as a compiler sees them. The same operation on the same inputs gives the same node."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.frontend.program import BasicBlock, Instruction
from gemm._engine.frontend.source import Site
from gemm._engine.profiler.compiler.prices import FREE, PRODUCT, Price
from gemm._engine.run.memory import Array

BY_THREAD = 1  # in `Node.varies`, whose other bits each stand for a loop


@dataclass(eq=False)
class Loop:
    """A loop that stays one in the machine code."""

    bit: int
    entry: "BlockCopy"  # the code just before it
    top: BasicBlock
    carried: dict[Any, "Node"] = field(default_factory=dict)  # from one pass to the next
    exits: list["Node | None"] = field(default_factory=list)  # the tests that can end it
    overlap: int = 1  # passes that the compiler interleaves


def nest(loop: Loop | None) -> list[Loop]:
    """This loop and those around it, the innermost first."""
    return [loop, *nest(loop.entry.loop)] if loop else []


@dataclass(eq=False)
class BlockCopy:
    """One copy of a block of the program. A loop that is written out makes several."""

    block: BasicBlock
    loop: Loop | None
    number: int
    effects: list["Node"] = field(default_factory=list)  # stores, branches and barriers


class MemoryOperation(NamedTuple):
    array: Array
    action: str
    offset: "AffineSum"  # in elements


@dataclass(eq=False)
class Node:
    kind: str
    price: Price
    inputs: tuple["Node", ...]
    site: Site
    number: int
    varies: int
    operands: tuple[Any, ...] = ()  # the inputs as they were given, constants included
    registers: int = 1
    never_negative: bool = False
    stepped: bool = False  # a `while` loop's counter, or a multiple of one
    access: MemoryOperation | None = None
    made_in: BlockCopy | None = None  # of a load, which is never put off
    sources: list[tuple["Node", BlockCopy]] = field(default_factory=list)  # where paths join
    compared: tuple[Instruction, "AffineSum"] | None = None  # left minus right, of two integers
    proves: "Bounds" = frozenset()  # if it is true

    @property
    def parents(self) -> list["Node"]:
        return [*self.inputs, *(source for source, _ in self.sources)]


def ancestors(nodes: Iterable[Node], past_accesses: bool = True) -> set[Node]:
    """These nodes, and all that they are worked out from."""
    seen, pending = set[Node](), list(nodes)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += node.parents if past_accesses or not node.access else []
    return seen


Terms = frozenset[tuple[Node, int]]
Bounds = frozenset[tuple[Terms, int]]  # these terms add up to at least this


@dataclass(frozen=True)
class AffineSum:
    """An integer: multiples of nodes, and a constant. So `i + 1` and `i + 2` share their `i`."""

    terms: Terms = frozenset()
    constant: int = 0

    @staticmethod
    def of(value: Any) -> "AffineSum":
        if isinstance(value, Node):
            return AffineSum(frozenset([(value, 1)]))
        return value if isinstance(value, AffineSum) else AffineSum(constant=int(value))

    def __add__(self, other: "AffineSum") -> "AffineSum":
        factors = dict(self.terms)
        for node, factor in other.terms:
            factors[node] = factors.get(node, 0) + factor
        terms = frozenset(term for term in factors.items() if term[1])
        return AffineSum(terms, self.constant + other.constant)

    def __mul__(self, factor: int) -> "AffineSum":
        terms = frozenset((node, own * factor) for node, own in self.terms if factor)
        return AffineSum(terms, self.constant * factor)

    def __sub__(self, other: "AffineSum") -> "AffineSum":
        return self + other * -1


class Subarray(NamedTuple):
    """An array, or a view of one."""

    array: Array
    offset: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]


class Graph:
    site: Site  # the line being compiled

    def __init__(self) -> None:
        self._known: dict[Hashable, Node] = {}
        self._count = 0

    def new_node(
        self, kind: str, price: Price, values: Iterable[Any] = (), varies: int = 0
    ) -> Node:
        inputs = tuple(self.nodes_in(values))
        for node in inputs:
            varies |= node.varies
        self._count += 1
        return Node(kind, price, inputs, self.site, self._count, varies)

    def node(self, kind: str, price: Price, *values: Any, **facts: Any) -> Node:
        """The node for this operation, which is new only if it was never asked for before."""
        key = kind, price, values
        if key not in self._known:
            self._known[key] = self.new_node(kind, price, values)
            vars(self._known[key]).update(facts, operands=values)
        return self._known[key]

    def nodes_in(self, values: Iterable[Any]) -> Iterable[Node]:
        for value in values:
            if isinstance(value, AffineSum):
                value = self.total(value)
            if isinstance(value, Node):
                yield value
            elif isinstance(value, tuple):
                yield from self.nodes_in(value)

    def total(self, value: AffineSum, words: int = 2) -> Node | None:
        """The additions that work a sum out. What changes least often is added first."""
        so_far, price = None, Price(integer=words)
        terms = sorted(value.terms, key=lambda term: (term[0].varies, term[0].number))
        for position, (node, factor) in enumerate(terms):
            if so_far is None and factor == 1:
                so_far = node
            else:
                so_far = self.node("sum", price, so_far, node, factor, registers=words)
            if position == 0 and value.constant:
                so_far = self.node("sum", price, so_far, value.constant, registers=words)
        return so_far

    def product(self, left: AffineSum, right: AffineSum) -> AffineSum:
        if not left.terms or not right.terms:
            return left * right.constant if left.terms else right * left.constant
        one, other = self.total(AffineSum(left.terms)), self.total(right)
        assert one
        assert other
        # A counter's multiple is kept up by adding, as the counter is.
        stepped = any(node.stepped for node, _ in left.terms | right.terms)
        price = FREE if stepped else PRODUCT
        whole = self.node("product", price, one, other, registers=2, stepped=stepped)
        return AffineSum.of(whole) + right * left.constant


def is_known(value: Any) -> bool:
    """Whether it is a constant."""
    if isinstance(value, tuple):
        return not isinstance(value, Subarray) and all(map(is_known, value))
    return not isinstance(value, Node | AffineSum)


def simplest(value: AffineSum, dtype: Any = np.int64) -> Any:
    return value if value.terms else np.uint64(value.constant % 2**64).astype(dtype)
