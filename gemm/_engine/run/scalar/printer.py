"""Print a loop of the typed program as a Python function for one thread.

A view is a tuple: (`ThreadArray`, offset, shape, strides). The function ends only by an exception,
and the line that raised it tells where in the program the thread stands.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gemm._engine.frontend.control_dependence import (
    controlling_variables,
    has_handovers,
    signalling_blocks,
)
from gemm._engine.frontend.datatypes import Composite
from gemm._engine.frontend.ir import Expr, Opcode
from gemm._engine.frontend.program import BasicBlock, Instruction, Program, uses
from gemm._engine.frontend.promotion import FLOAT32, FLOAT64, caster
from gemm._engine.frontend.structure import (
    If,
    Jump,
    Label,
    Repeat,
    Statement,
    structured,
    unstructured,
)
from gemm._engine.run.atomics import UPDATES
from gemm._engine.run.scalar import values
from gemm._engine.run.scalar.memory import AccessSite, Leave, Undefined

Place = tuple[BasicBlock, int]  # and how many of its instructions have run
ACTIONS: dict[Opcode, Any] = {Opcode.LOAD: "read", Opcode.STORE: "write", Opcode.ATOMIC: "atomic"}
FIELDS = {Opcode.OFFSET: 1, Opcode.SHAPE: 2, Opcode.STRIDES: 3}
COUNTING = ("advance", "item")


class PrintedLoop(NamedTuple):
    function: Callable[..., NoReturn]  # of the thread, its variables and their taints, and `fuel`
    targets: dict[str, str]  # the variables that it sets, with their names in the function
    taints: dict[str, str]  # likewise, those whose taints it keeps
    places: list[Place]  # by line
    accesses: list[AccessSite]
    axes: list[tuple[Instruction, int]]  # those that get a computed index


def _leave() -> NoReturn:
    raise Leave


def _from_end(index: int, size: int) -> int:
    return index + size if -size <= index < 0 else _leave()


class Printer:
    def __init__(self, program: Program, end: BasicBlock) -> None:
        self._program, self._top, self._end = program, end.successors[0], end
        self._namespace: dict[str, Any] = {"Leave": Leave, "Undefined": Undefined, "math": math}
        self._namespace["np"] = np
        self._names: dict[str, str] = {}
        self._targets: dict[str, str] = {}
        self._taints: dict[str, str] = {}
        self._axes: list[tuple[Instruction, int]] = []
        self._registers: dict[Any, str] = {}
        self._accesses: list[AccessSite] = []
        self._lines: list[tuple[str, Place]] = []
        self._place: Place = self._top, 0
        self._depth = 1
        self._tops: list[int] = []  # of the loops around this place
        self._prints = uses(program.body(end), Opcode.PRINT)
        self._polling = signalling_blocks(program).intersection(program.body(end))
        self._signals = bool(self._polling) and has_handovers(program)

    @classmethod
    def loop(cls, program: Program, end: BasicBlock) -> PrintedLoop:
        if "recursion" not in program.features:  # a return may jump into a loop, which cannot nest
            with suppress(SyntaxError, RecursionError):  # nested more deeply than Python allows
                printer = cls(program, end)
                printer._statements(structured(program.blocks, end.successors[0])[:1])
                return printer._finish()
        printer = cls(program, end)
        printer._say(f"at = {end.successors[0].index}")
        with printer._within("while True:"):
            printer._statements(unstructured(program.body(end)))
        return printer._finish()

    def _finish(self) -> PrintedLoop:
        head = [
            "def loop(thread, given, taints, fuel):",
            "    float32 = memoryview(bytearray(4)).cast('f')",
            *(f"    {name} = thread.register{which}" for which, name in self._registers.items()),
            *(f"    if {v!r} in given: {name} = given[{v!r}]" for v, name in self._names.items()),
            *(f"    {name} = taints.get({v!r}, 0)" for v, name in self._taints.items()),
            *(f"    wrapped{number} = []" for number in range(len(self._axes))),
        ]
        source = "\n".join([*head, *(line for line, _ in self._lines)])
        exec(compile(source, "<printed loop>", "exec"), self._namespace)
        places = [(self._top, 0)] * (1 + len(head)) + [place for _, place in self._lines]
        function = self._namespace["loop"]
        return PrintedLoop(
            function, self._targets, self._taints, places, self._accesses, self._axes
        )

    def _say(self, *lines: str) -> None:
        self._lines += [("    " * self._depth + line, self._place) for line in lines]

    @contextmanager
    def _within(self, head: str) -> Iterator[None]:
        self._say(head)
        self._depth += 1
        yield
        self._depth -= 1

    def _bound(self, thing: Any) -> str:
        name = f"c{len(self._namespace)}"
        self._namespace[name] = thing
        return name

    def _argument(self, arg: Any) -> str:
        if isinstance(arg, str):
            return self._names.setdefault(arg, f"v{len(self._names)}")
        number = values.native(arg)
        return f"({number})" if type(number) in (int, bool) else self._bound(number)

    # Statements. Python has no goto, so `at` says which label or loop is next.

    def _statements(self, statements: list[Statement]) -> None:
        depth = self._depth
        for statement in statements:
            match statement:
                case Label(block):
                    self._depth = depth
                    self._say(f"if at == {block.index}:")
                    self._depth += 1
                case Repeat(top, _, body):
                    self._repeat(top.index, body)
                case If(block, then, otherwise):
                    self._arm(block, f"if {self._argument(block.test)}:", 0, then)
                    self._arm(block, "else:", 1, otherwise)
                case Jump(source, target):
                    self._jump(source, target)
                case BasicBlock():
                    self._block(statement)
        self._depth = depth

    def _arm(self, block: BasicBlock, head: str, way: int, body: list[Statement]) -> None:
        self._place = block, len(block.instructions)
        with self._within(head):
            # Between threads in turn, a lock orders even what it does not guard. So they meet
            # on lanes the first time that they go each way.
            if self._signals:
                branch = block.index, block.successors[way].index
                self._say(f"if {branch} not in thread.machine.taken: raise Leave")
            self._statements(body)

    def _repeat(self, top: int, body: list[Statement]) -> None:
        self._say(f"at, passes{top} = {top}, 0")
        self._tops.append(top)
        with self._within(f"while at == {top}:"):
            if self._prints:
                self._say(f"passes{top} += 1")
            self._statements(body)
        self._tops.pop()

    def _jump(self, source: BasicBlock, target: BasicBlock | None) -> None:
        self._place = (target, 0) if target else (source, len(source.instructions))
        if not target or not self._top.index <= target.index <= self._end.index:
            return self._say("raise Leave")
        self._say(f"at = {target.index}")
        if source.loop:
            self._say(f"fuel -= {self._program.loop_size(source)}", "if fuel < 0: raise Leave")
        if source.may_spin and self._polling.intersection(self._program.body(source)):
            names = map(self._argument, sorted(controlling_variables(self._program, source)[0]))
            self._say(f"if thread.waits(at, {tuple_text(names)}): raise Leave")

    def _block(self, block: BasicBlock) -> None:
        for position, instruction in enumerate(block.instructions):
            self._place, self._instruction = (block, position), instruction
            self._known: dict[Expr, str] = {}
            result = self._result(instruction)
            for axis, place in instruction.computed_axes():
                self._log_index(instruction, axis, place)
            if target := instruction.target:
                self._targets[target] = self._argument(target)
                if result == f"t{len(self._lines) - 1}":  # it needs no temporary
                    result = self._lines.pop()[0].partition(" = ")[2]
                self._say(f"{self._targets[target]} = {result}")
        self._place = block, len(block.instructions)
        if block.unassigned:
            self._left_unassigned(block.unassigned)

    def _log_index(self, instruction: Instruction, axis: int, place: int | None) -> None:
        view, index = map(self._argument, instruction.args[:2])
        array, kind = instruction.operation.operands[:2]
        if isinstance(array, Composite):  # of records
            view += "[0]"
        if isinstance(kind, Composite) and place is not None:
            index, kind = f"{index}[{place}]", kind.items[place]
        if isinstance(kind, Composite):  # a slice
            index += "[0]"
        number = len(self._axes)
        self._axes.append((instruction, axis))
        self._say(f"if {index} < 0: wrapped{number} += {view}[0], {index}, {view}[2][{axis}]")
        self._say(f"else: forward{number} = True")

    # `tainted` overrides these three.

    def _result(self, instruction: Instruction) -> str:
        return self._value(instruction.expr)

    def _left_unassigned(self, names: list[str]) -> None:
        self._say("raise Undefined")

    def _unwritten(self, taint: str, opcode: Opcode, detail: Any) -> str:
        return f"if {taint}: raise Undefined"

    # Expressions. Each gives a name, an item of one or a literal, so that it may be used twice.

    def _value(self, node: Expr) -> str:
        if node not in self._known:
            self._known[node] = self._work_out(node)
        return self._known[node]

    def _temporary(self, text: str) -> str:
        self._say(f"t{len(self._lines)} = {text}")
        return f"t{len(self._lines) - 1}"

    def _work_out(self, node: Expr) -> str:
        opcode, detail = node.opcode, node.detail
        if opcode in ACTIONS or opcode is Opcode.SUBVIEW:
            return self._indexed(node)
        args = [self._value(arg) for arg in node.args]
        match opcode:
            case Opcode.OPERAND:
                return self._argument(self._instruction.args[detail])
            case Opcode.CONSTANT:
                return self._argument(detail)
            case Opcode.REGISTER:
                return self._registers.setdefault(detail, f"r{len(self._registers)}")
            case Opcode.CALL | Opcode.CAST | Opcode.BITCAST:
                return self._arithmetic(node, args)
            case Opcode.SELECT:
                return self._temporary("{1} if {0} else {2}".format(*args))
            case Opcode.TUPLE:
                return self._temporary(tuple_text(args))
            case Opcode.ITEM | Opcode.PICK:
                return f"{args[0]}[{args[1] if detail is None else detail}]"
            case Opcode.OFFSET | Opcode.SHAPE | Opcode.STRIDES:
                return f"{args[0]}[{FIELDS[opcode]}]"
            case Opcode.ARRAY:
                anew = detail.space == "local" and bool(self._instruction.site.caller)
                return self._temporary(f"thread.declared({self._bound(detail)}, {anew})")
            case Opcode.VIEW:
                array = f"thread.array({args[0]}[0].array, {self._bound(node.dtype)})"
                return self._temporary(tuple_text([array, *args[1:]]))
            case Opcode.THEN:
                return args[-1]
            case Opcode.FENCE:
                return self._temporary(f"thread.fence({bool(detail)})")
            case Opcode.NOTIFY if self._instruction.operation.key == "push":  # a recursion's frame
                return self._temporary(tuple_text(args))
            case Opcode.PRINT:
                when = "".join(f"{top}, passes{top}, " for top in self._tops) or "-fuel, "
                when += f"{self._place[0].index}, {self._place[1]}"
                line = f"({when}), {self._bound(detail)}, {tuple_text(args)}"
                return self._temporary(f"thread.printed.append(({line}))")
        self._say(f"if {args[0] if opcode is Opcode.CHECK else True}: raise Leave")
        return "None"

    def _arithmetic(self, node: Expr, args: list[str]) -> str:
        function, dtypes, dtype = node.detail, [arg.dtype for arg in node.args], node.dtype
        found: tuple[str, bool] | None = None
        if node.opcode is Opcode.BITCAST:
            function = lambda number: number.view(dtype)  # noqa: E731
        elif node.opcode is Opcode.CAST:
            function, found = caster(dtypes[0], dtype), values.conversion(dtypes[0], dtype)
        else:
            found = values.operation(function, dtypes[0])
        if not found and node.opcode is Opcode.CALL and {*dtypes, dtype} == {FLOAT64}:
            if isinstance(function, np.ufunc):  # `math`'s last bit may differ
                found = f"float({self._bound(function)}{tuple_text(args)})", False
            elif getattr(function, "__module__", "") == "math":  # one that NumPy lacks
                found = f"math.{function.__name__}{tuple_text(args)}", False
        slow = self._bound(values.by_numpy(function, dtypes))
        if not found:
            return self._temporary(f"{slow}{tuple_text(args)}")
        text = found[0].format(a=args[0], b=args[-1], f=slow)
        if any(part in text for part in ("/", "%", "<<", ">>", "math.", "abs")):  # these may raise
            name = f"t{len(self._lines)}"
            self._say(f"try: {name} = {text}")
            self._say(f"except (ArithmeticError, ValueError): {name} = {slow}{tuple_text(args)}")
        else:
            name = self._temporary(text)
        # A loop's count cannot overflow, nor can the item that it picks from a range.
        counting = node.opcode is Opcode.CALL and self._instruction.operation.key in COUNTING
        if found[1] and not counting and not (node.opcode is Opcode.CAST and dtypes[0] == FLOAT32):
            self._say(*values.fitted(name, dtype))
        return name

    def _indexed(self, node: Expr) -> str:
        view, indices = self._value(node.args[0]), node.args[1].args
        rank = range(node.args[0].ndim or 0)
        given = [self._value(index) for index in indices]
        others = [self._value(arg) for arg in node.args[2:]]
        sizes, steps = [f"n{axis}" for axis in rank], [f"s{axis}" for axis in rank]
        self._say(f"array, offset, {tuple_text(sizes)}, {tuple_text(steps)} = {view}")
        kept = []
        for axis, index in enumerate(given):
            if indices[axis].dtype is None:
                part = self._temporary(f"range(n{axis})[slice(*{index})]")
                self._say(f"offset += {part}.start * s{axis}")
                kept.append((f"len({part})", f"{part}.step * s{axis}"))
            else:
                outside = f"{self._bound(_from_end)}({index}, n{axis})"
                self._say(f"offset += ({index} if 0 <= {index} < n{axis} else {outside}) * s{axis}")
        if node.opcode is Opcode.SUBVIEW:
            kept += [*zip(sizes, steps, strict=True)][len(given) :]
            shape, strides = (tuple_text(axis[i] for axis in kept) for i in (0, 1))
            return self._temporary(f"array, offset, {shape}, {strides}")
        which, action = len(self._accesses), ACTIONS[node.opcode]
        self._accesses.append(AccessSite(self._instruction.site, action, node.detail == "exch"))
        if node.opcode is not Opcode.STORE:
            with self._within(
                "if array.flags is not None and array.flags[offset] != array.written:"
            ):
                taint = f"array.unwritten({which}, offset)"
                self._say(self._unwritten(taint, node.opcode, node.detail))
        if node.opcode is Opcode.ATOMIC:
            return self._atomic(which, node, others)
        args = tuple_text([str(which), "offset", *others])
        return self._temporary(f"array.{node.opcode.name.lower()}{args}")

    def _atomic(self, which: int, node: Expr, others: list[str]) -> str:
        args = [self._temporary("array.data[offset]"), *others]
        slow = self._bound(values.by_numpy(UPDATES[node.detail], [node.dtype] * len(args)))
        text = values.ATOMIC.get(node.detail, f"{slow}{tuple_text(args)}")
        new = self._temporary(text.format(a=args[0], b=args[1], c=args[-1]))
        self._say(*values.fitted(new, node.dtype), f"array.atomic({which}, offset, {new})")
        return args[0]


def tuple_text(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"
