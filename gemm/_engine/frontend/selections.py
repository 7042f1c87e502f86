"""Branches that merely choose the values of variables, as `cuda.selp` would."""

from typing import NamedTuple

from gemm._engine.frontend.control_dependence import arms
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
        ways = arms(program, branch)
        every = [i for block in ways for i in block.everything]
        acts = any(not i.pure or i.expr.has(Opcode.PRINT) for i in every)
        leaves = any(block.returns or not block.successors or block.loop for block in ways)
        if (names := {i.target for i in every if i.target}) and not acts and not leaves:
            join = program.blocks[ways[-1].index + 1]
            found[branch] = Selection(join, names & join.live, f"$test {branch.index}")
    return found
