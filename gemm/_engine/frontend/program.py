"""Link typed functions into one program, with every call inlined."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from gemm._engine.errors import SURPRISES, InternalError, Refused, surprise
from gemm._engine.frontend import ir
from gemm._engine.frontend.datatypes import (
    NONE,
    ArrayType,
    Composite,
    Number,
    Static,
    Type,
    Unknown,
    constant_value,
    is_constant,
    origins,
    tuple_of,
)
from gemm._engine.frontend.flatten import RESULT
from gemm._engine.frontend.inference import Specialization, TypedBlock, TypedOp
from gemm._engine.frontend.ir import Expr, Opcode
from gemm._engine.frontend.liveness import live_variables
from gemm._engine.frontend.provenance import Widening
from gemm._engine.frontend.signs import Sign
from gemm._engine.frontend.source import Function, Site
from gemm._engine.rules.base import Collective, Operand, Typed
from gemm._engine.run.memory import Array
from gemm._engine.run.operations import compiled


class Operation(NamedTuple):
    """What an instruction is in the source, which is how the profiler prices it."""

    key: Any = "step"  # a rule's; or else "move", "tuple", "part" (of a tuple) or "step"
    operands: tuple[Type, ...] = ()
    result: Type = NONE


@dataclass(slots=True, eq=False)
class Instruction:
    """`target = expr`, whose operands are `args`: a variable's name, or else a constant."""

    expr: Expr
    target: str | None
    args: list[Any]
    site: Site
    pure: bool = True  # its result depends on its arguments alone
    loads: frozenset[Array] = frozenset()  # the arrays that it may read
    stores: frozenset[Array] = frozenset()
    operation: Operation = Operation()  # noqa: RUF009 (it is immutable)
    frees: tuple[str, ...] = ()  # variables that nothing reads after this
    run: Callable[..., Any] = field(init=False)  # `expr`, given the machine and `args`

    def __post_init__(self) -> None:
        self.run = compiled(self.expr, len(self.args))

    @property
    def reads(self) -> list[str]:
        return [arg for arg in self.args if isinstance(arg, str)]

    def computed_axes(self) -> Iterator[tuple[int, int | None]]:
        """The axes that get a computed index, each with its place if the index is a tuple."""
        key, operands, _ = self.operation
        indexes = key in ("getitem", "setitem") or str(key).startswith(
            ("cuda.atomic", "cuda.ld", "cuda.st")
        )
        if not indexes or key == "cuda.atomic.compare_and_swap":
            return
        array, index = operands[:2]
        if isinstance(array, Composite) and array.kind == "records":
            array = array.items[0]
        if not isinstance(array, ArrayType):
            return
        packed = isinstance(index, Composite) and index.kind == "tuple"
        items = index.items if isinstance(index, Composite) and packed else (index,)
        for place, item in enumerate(items):
            start = item.items[0] if isinstance(item, Composite) else item  # of a slice
            if (
                isinstance(start, Number)
                and start.dtype.kind == "i"
                and start.sign is Sign.COMPUTED
            ):
                skipped = array.ndim - len(items) if Static(...) in items[:place] else 0
                yield place + skipped, place if packed else None


@dataclass(eq=False)
class BasicBlock:
    """Instructions, then a way on: one successor, two chosen by `test`, or none at the end."""

    instructions: list[Instruction] = field(default_factory=list)
    successors: list["BasicBlock"] = field(default_factory=list)
    test: Any = None
    tested_at: Site | None = None
    unassigned: list[str] = field(default_factory=list)  # variables that this way leaves unset
    collective: tuple[Collective, Instruction] | None = None  # where its threads wait for others
    loop: Site | None = None  # set if it jumps back to this loop's top
    may_spin: bool = False  # the loop is a `while`
    unrolled: str | None = None  # the variable with its range, if the compiler writes it out
    returns: Site | None = None  # set if it is the kernel's own `return`
    flops: list[tuple[Site, int]] = field(default_factory=list)
    index: int = -1
    live: set[str] = field(default_factory=set)
    printed: dict[Any, Any] = field(default_factory=dict)  # the loop that it ends: see `scalar`

    @property
    def everything(self) -> list[Instruction]:
        return [*self.instructions, self.collective[1]] if self.collective else self.instructions


def uses(blocks: list[BasicBlock], opcode: Opcode) -> bool:
    return any(i.expr.has(opcode) for block in blocks for i in block.instructions)


class Program:
    """A kernel's blocks in order, and what linking them brought to light."""

    def __init__(self, kernel: Specialization, record_steps: bool) -> None:
        self.kernel = kernel
        self.blocks: list[BasicBlock] = []
        self.functions: list[Function] = []
        self.fastmath: set[Function] = set()  # those that are compiled with that option
        self.faults: list[tuple[Site, Exception]] = []
        self.widenings: set[Widening] = set()
        self.declared: dict[Array, Site] = {}  # shared, local and constant arrays
        self.written: set[Array] = set()  # arrays that some line may write
        self.itemsizes: dict[Array, int] = {}  # the smallest through which each is viewed
        self.features: set[str] = set()
        self.uncalled: dict[Any, tuple[Site, str]] = {}  # functions that a line only names
        self._record_steps = record_steps
        self._sites: dict[Any, Site] = {}
        self._calls = 0

        self._start(BasicBlock())
        self._inline(kernel, "", None)
        self._find_live_variables()

    def site(self, function: Function, number: int, caller: Site | None) -> Site:
        site = Site(Function(function.python), number, caller)
        if caller and function.built_in:
            site = caller
        return self._sites.setdefault((function.python, number, caller), site)

    def first_site(self, function: Function, number: int) -> Site:
        """A line, by whichever calls reach it first."""
        known = (site for key, site in self._sites.items() if key[:2] == (function.python, number))
        return next(known, Site(function, number))

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block.everything]

    def body(self, end: BasicBlock) -> list[BasicBlock]:
        """The blocks of the loop that this one ends."""
        return self.blocks[end.successors[0].index : end.index + 1]

    def loop_size(self, end: BasicBlock) -> int:
        """The instructions in a pass of that loop, with each loop inside it counted once."""
        return 1 + sum(len(block.everything) for block in self.body(end))

    def types_at(self, block: BasicBlock, done: int) -> dict[str, Type]:
        """The variables that may yet be read, once so many of a block's instructions have run."""
        return _types_after(self._entry_types[block.index], block.everything[:done])

    @cached_property
    def _entry_types(self) -> list[dict[str, Type]]:
        entries = [dict(self.kernel.parameters), *({} for _ in self.blocks[1:])]
        pending = set(range(len(entries)))
        while pending:
            pending.remove(index := min(pending))
            block = self.blocks[index]
            types = _types_after(entries[index], block.everything)
            for after in block.successors:
                if new := (after.live & types.keys()) - entries[after.index].keys():
                    entries[after.index] |= {name: types[name] for name in new}
                    pending.add(after.index)
        return entries

    def _start(self, block: BasicBlock) -> BasicBlock:
        block.index = len(self.blocks)
        self.blocks.append(block)
        return block

    def _continue_in(self, block: BasicBlock) -> None:
        self.blocks[-1].successors = [block]
        self._start(block)

    def _emit(
        self, value: Any, target: str | None, args: list[Any], site: Site, *what: Any
    ) -> None:
        made = Instruction(ir.expression(value), target, args, site, operation=Operation(*what))
        self.blocks[-1].instructions.append(made)

    def _move(self, target: str, source: Any, have: Type, want: Type, site: Site) -> None:
        if not is_constant(want):
            value = ir.converted(given := ir.operand(0, have), have, want)
            if value is not given or source is not target:
                self._emit(value, target, [source], site, "move", (have,), want)

    def _argument(self, operand: Operand, prefix: str, site: Site) -> Any:
        if is_constant(operand.type):
            return constant_value(operand.type)
        if operand.item is None and operand.name:
            return prefix + operand.name
        name = f"$argument{len(self.blocks)}.{len(self.blocks[-1].instructions)}"
        if operand.name:
            item = ir.make(Opcode.ITEM, *ir.operands(1), detail=operand.item)
            self._emit(item, name, [prefix + operand.name], site, "part", (), operand.type)
        else:
            parts = [self._argument(part, prefix, site) for part in operand.parts]
            self._emit(ir.operands(len(parts)), name, parts, site, "tuple", (), operand.type)
        return name

    def _inline(self, function: Specialization, prefix: str, caller: Site | None) -> None:
        """Append a function's blocks. Its variables' names start with `prefix`."""
        whole = Function(function.function.python)
        if whole not in self.functions and not whole.built_in:
            self.functions.append(whole)
        if function.fastmath:
            self.fastmath.add(whole)
        if function.misfit:
            first = min([whole.tree.lineno, *(call.lineno for call in whole.decorators)])
            self.faults.append((self.site(whole, first, caller), function.misfit))
        starts = {index: BasicBlock() for index in function.blocks}
        after = BasicBlock()
        self.blocks[-1].successors = [starts[0]]
        for index in sorted(function.blocks):
            typed = function.blocks[index]
            self._start(starts[index])
            for op in typed.ops:
                site = self.site(function.function, op.op.node.lineno, caller)
                self._link(op, function, prefix, site)
            self._leave(typed, index, function, starts, prefix, site)
            if not typed.successors:
                self.blocks[-1].successors = [after]
        self._start(after)

    def _link(self, typed: TypedOp, function: Specialization, prefix: str, site: Site) -> None:
        op, meaning = typed.op, typed.meaning
        target = op.target and prefix + op.target
        self.widenings |= typed.widenings
        if isinstance(meaning, Exception):
            self.faults.append((site, meaning))
        elif op.kind == "step" and self._record_steps and not function.function.built_in:
            self._emit(ir.make(Opcode.NOTIFY, detail=_step), None, [], site)
        elif isinstance(meaning, Specialization):
            self._link_call(typed, meaning, prefix, site)
        elif isinstance(meaning, Typed):
            if target == RESULT and op.node.value and meaning.type != NONE:
                cure = "Write its results into an array argument."
                self.faults.append((site, Refused("a kernel cannot return a value", cure)))
            if target == RESULT and op.node.lineno != function.function.tree.lineno:
                self.blocks[-1].returns = site
            self._note(meaning, site)
            if meaning.feature == "uncalled":
                self.uncalled.setdefault(site.place, (site, function.function.text(op.node)))
            if meaning.build and (meaning.type == NONE or not is_constant(meaning.type)):
                try:
                    self._instruct(typed, meaning, target, prefix, site)
                except SURPRISES as error:
                    self.faults.append((site, InternalError(surprise(error))))

    def _instruct(
        self, typed: TypedOp, meaning: Typed, target: str | None, prefix: str, site: Site
    ) -> None:
        assert meaning.build
        args = [self._argument(operand, prefix, site) for operand in typed.operands]
        given = tuple_of(*(operand.type for operand in typed.operands))
        expr = ir.expression(meaning.build(*map(ir.operand, range(len(args)), given.items)))
        pure = not (meaning.reads or meaning.writes or meaning.collective)
        loads = origins(given) if meaning.reads else frozenset()
        operation = Operation(typed.key, given.items, meaning.type)
        made = Instruction(expr, target, args, site, pure, loads, meaning.writes, operation)
        if meaning.collective:
            self.blocks[-1].collective = meaning.collective, made
            self._continue_in(BasicBlock())
        else:
            self.blocks[-1].instructions.append(made)

    def _note(self, meaning: Typed, site: Site) -> None:
        self.written |= meaning.writes
        self.features.add(meaning.feature)
        if meaning.declares:
            self.declared.setdefault(meaning.declares, site)
        for array in getattr(meaning.type, "origins", ()):
            itemsize = getattr(meaning.type, "dtype", array.dtype).itemsize
            self.itemsizes[array] = min(self.itemsizes.get(array, itemsize), itemsize)
        if meaning.flops:
            self.blocks[-1].flops.append((site, meaning.flops))

    def _link_call(self, typed: TypedOp, callee: Specialization, prefix: str, site: Site) -> None:
        self._calls += 1
        inner = f"{self._calls}:"
        for (name, kind), operand in zip(callee.parameters.items(), typed.operands, strict=True):
            source = self._argument(operand, prefix, site)
            self._move(inner + name, source, operand.type, kind, site)
        self._inline(callee, inner, site)
        source = self._argument(Operand(RESULT, callee.returned), inner, site)
        self._move(f"{prefix}{typed.op.target}", source, callee.returned, callee.result, site)

    def _leave(
        self,
        typed: TypedBlock,
        index: int,
        function: Specialization,
        starts: dict[int, BasicBlock],
        prefix: str,
        site: Site,
    ) -> None:
        """End a block. On each way out, convert its variables to the types that they have there."""
        block, last = self.blocks[-1], typed.ops[-1]
        if len(typed.successors) == 2 and last.operands:
            block.test, block.tested_at = self._argument(last.operands[0], prefix, site), site
        for successor in typed.successors:
            way = self._start(BasicBlock()) if len(typed.successors) == 2 else block
            for name, want in sorted(function.blocks[successor].entry.items()):
                have, variable = typed.exit.get(name), prefix + name
                if have is None:
                    if not name.startswith("$"):
                        way.unassigned.append(variable)
                    if isinstance(want, Number | Composite):
                        self._move(variable, constant_value(want), want, want, site)
                elif not isinstance(want, Unknown):
                    source = constant_value(have) if is_constant(have) else variable
                    self._move(variable, source, have, want, site)
            if way is not block and not way.instructions and not way.unassigned:
                self.blocks.pop()
                block.successors.append(starts[successor])
                continue
            way.successors.append(starts[successor])
            if way is not block:
                block.successors.append(way)
            if successor <= index:
                for operand in last.operands:
                    if getattr(operand.type, "kind", "") == "unrolled range":
                        way.unrolled = f"{prefix}{operand.name}"
                way.loop, way.may_spin = site, isinstance(last.op.node, ast.While)

    def _find_live_variables(self) -> None:
        def tested(block: BasicBlock) -> list[str]:
            return [block.test] if isinstance(block.test, str) else []

        live = live_variables(
            [
                [*((i.target, i.reads) for i in b.everything), (None, tested(b))]
                for b in self.blocks
            ],
            [[successor.index for successor in block.successors] for block in self.blocks],
        )
        for block in self.blocks:
            block.live = live[block.index]
            needed = set(tested(block)).union(*(live[after.index] for after in block.successors))
            for instruction in reversed(block.everything):
                if instruction.target not in needed:
                    instruction.target = None
                instruction.frees = tuple(set(instruction.reads) - needed)
                needed.discard(instruction.target or "")
                needed.update(instruction.reads)


def _types_after(before: dict[str, Type], instructions: list[Instruction]) -> dict[str, Type]:
    types = dict(before)
    for instruction in instructions:
        for name in instruction.frees:
            types.pop(name, None)
        if instruction.target:
            types[instruction.target] = instruction.operation.result
    return types


def _step(machine: Any) -> None:
    for observer in machine.observers:
        observer.step(machine.site, machine.mask)
