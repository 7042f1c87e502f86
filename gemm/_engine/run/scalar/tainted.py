"""Print a loop for a thread that holds undefined values, by the rules of `checks.undefined`.

Each variable has a taint: a number, which is 0 if it is sound, or for a tuple one for each item.
The function stops before it would use an undefined value.
"""

import operator
from typing import Any

from gemm._engine.frontend.datatypes import Number
from gemm._engine.frontend.ir import Expr, Opcode
from gemm._engine.frontend.program import BasicBlock, Instruction, Program
from gemm._engine.frontend.selections import selections
from gemm._engine.run.events import UNASSIGNED
from gemm._engine.run.scalar.printer import Printer, tuple_text


def _joined(*taints: Any) -> int:
    return max([_joined(*taint) if type(taint) is tuple else taint for taint in taints])


def _item(taint: Any, place: int) -> Any:
    return taint[place] if type(taint) is tuple else taint


def _packed(*taints: Any) -> Any:
    return taints if any(taints) else 0


class TaintedPrinter(Printer):
    def __init__(self, program: Program, end: BasicBlock) -> None:
        super().__init__(program, end)
        self._namespace |= {"joined": _joined, "item": _item, "packed": _packed}
        self._selections = selections(program)
        self._unassigned = {name for block in program.blocks for name in block.unassigned}

    def _taint(self, name: str) -> str:
        return self._taints.setdefault(name, f"{self._argument(name)}_taint")

    def _read(self, arg: Any, site: Any) -> str:
        if not isinstance(arg, str):
            return "0"
        taint = self._taint(arg)
        if arg not in self._unassigned:
            return taint
        origin = f"thread.unassigned({self._bound(site)}, {arg!r})"
        return self._temporary(f"{origin} if {taint} == {UNASSIGNED} else {taint}")

    def _block(self, block: BasicBlock) -> None:
        self._place = block, 0
        for join, names, test in self._selections.values():
            if join is block:
                with self._within(f"if {self._taint(test)}:"):
                    self._say(*(f"{self._taint(n)} = {self._taint(test)}" for n in sorted(names)))
                    self._say(f"{self._taint(test)} = 0")
        super()._block(block)
        if isinstance(block.test, str) and block.tested_at:
            taint = self._read(block.test, block.tested_at)
            if selection := self._selections.get(block):
                steered = f"thread.machine.tracker.steered({self._bound(block.tested_at)}, {taint})"
                self._say(f"if {taint}: {self._taint(selection.test)} = {steered}")
            else:
                self._say(f"if {taint}: raise Leave")

    def _left_unassigned(self, names: list[str]) -> None:
        self._say(*(f"{self._taint(name)} = {UNASSIGNED}" for name in names))

    def _unwritten(self, taint: str, opcode: Opcode, detail: Any) -> str:
        if opcode is Opcode.ATOMIC and detail != "exch":
            return super()._unwritten(taint, opcode, detail)
        return f"taint = max(taint, {taint})"

    def _result(self, instruction: Instruction) -> str:
        key, target = instruction.operation.key, instruction.target
        if key == "move" and target in instruction.reads:  # a conversion, where paths join
            return super()._result(instruction)
        given = [self._read(arg, instruction.site) for arg in instruction.args]
        used = given[1:2] if key == "getitem" else []
        if tests := [taint for taint in (used if instruction.pure else given) if taint != "0"]:
            self._say(f"if {' or '.join(tests)}: raise Leave")
        if not instruction.pure:
            self._say("taint = 0")
        result = super()._result(instruction)
        if target:
            taint = self._computed(instruction, given) if instruction.pure else "taint"
            self._say(f"{self._taint(target)} = {taint}")
        return result

    def _computed(self, instruction: Instruction, given: list[str]) -> str:
        key, _, result = instruction.operation
        if key == "move" or not (taints := [taint for taint in given if taint != "0"]):
            return given[0] if given else "0"
        args, every = [*map(self._argument, instruction.args)], f"joined{tuple_text(taints)}"

        def handed_on(node: Expr) -> str:
            match node.opcode:
                case Opcode.OPERAND:
                    return given[node.detail]
                case Opcode.ITEM | Opcode.PICK:
                    place = self._value(node.args[1]) if node.detail is None else node.detail
                    return f"item({handed_on(node.args[0])}, {place})"
                case Opcode.TUPLE | Opcode.NOTIFY:  # which pushes a frame
                    return f"packed{tuple_text(map(handed_on, node.args))}"
                case Opcode.THEN:
                    return handed_on(node.args[-1])
            return every

        taint = handed_on(instruction.expr)
        if key == "cuda.selp":
            taint = f"max({given[0]}, {given[1]} if {args[0]} else {given[2]})"
        elif key in (operator.mul, operator.and_) and isinstance(result, Number):
            if result.dtype.kind in "biu":  # a sound zero discards the other
                kept = (f"({arg} or {own})" for arg, own in zip(args, given, strict=True))
                taint = f"{every} if {' and '.join(kept)} else 0"
        return f"({' or '.join(taints)}) and ({taint})"
