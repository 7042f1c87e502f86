"""Branches that merely choose the values of variables, as `cuda.selp` would."""

from typing import NamedTuple

from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import BasicBlock, Program


class Selection(NamedTuple):
    join: BasicBlock  # where the arms meet
    names: set[str]  # the variables that they set, and that are needed there
    test: str  # a name for the test, until the join


def selections(program: Program) -> dict[BasicBlock, Selection]:
    """By the block that has the test."""
    found = {}
    for branch in (block for block in program.blocks if block.tested_at):
        join = max(after.index for after in branch.successors)
        names: set[str] = set()
        for block in program.blocks[branch.index + 1 :]:
            if block.index == join:
                if names:
                    found[branch] = Selection(block, names & block.live, f"$test {branch.index}")
                break
            acts = any(not i.pure or i.expr.has(Opcode.PRINT) for i in block.everything)
            if acts or block.returns or not block.successors or block.loop:
                break
            names.update(i.target for i in block.instructions if i.target)
            join = max(join, *(after.index for after in block.successors))
    return found
