"""A program's basic blocks as nested `If`s and `Repeat`s, which is how a printer needs them.

A block that has one way in stands where that way leads. One at which ways meet gets a `Label`,
after the code of the last block that they all pass through (its dominator).
"""

from collections import defaultdict
from typing import NamedTuple

from gemm._engine.frontend.program import BasicBlock


class If(NamedTuple):
    block: BasicBlock  # which has the test
    then: list["Statement"]
    otherwise: list["Statement"]


class Repeat(NamedTuple):
    """It repeats for as long as its body ends by jumping to `top`."""

    top: BasicBlock
    end: BasicBlock
    body: list["Statement"]


class Label(NamedTuple):
    block: BasicBlock


class Jump(NamedTuple):
    """To a later `Label`, or to the top of a `Repeat`. With no target, the thread ends."""

    source: BasicBlock
    target: BasicBlock | None


Statement = BasicBlock | If | Repeat | Label | Jump  # a block stands for its instructions


def unstructured(blocks: list[BasicBlock]) -> list[Statement]:
    """Every block under a label of its own. A `Jump` may go to an earlier one."""
    statements: list[Statement] = []
    for block in blocks:
        targets: list[BasicBlock | None] = [] if block.returns else [*block.successors]
        ways: list[list[Statement]] = [[Jump(block, target)] for target in targets or [None]]
        statements += Label(block), block, If(block, *ways) if len(ways) == 2 else ways[0][0]
    return statements


def structured(blocks: list[BasicBlock], first: BasicBlock) -> list[Statement]:
    """The code from `first` on."""
    ends = {block.successors[0]: block for block in blocks if block.loop}
    dominator: dict[BasicBlock, BasicBlock] = {}
    labelled: set[BasicBlock] = set()
    for block in blocks[first.index :]:
        reached = block is first or block in dominator
        for after in block.successors if reached and not (block.loop or block.returns) else ():
            common, other = block, dominator.get(after, block)
            labelled |= {after} & dominator.keys()
            while common is not other:
                common, other = sorted((common, other), key=lambda one: one.index)
                other = dominator[other]
            dominator[after] = common

    # By the block after whose code they stand, and whether that is after the loop that it heads.
    following: dict[tuple[BasicBlock, bool], list[BasicBlock]] = defaultdict(list)
    for block, owner in sorted(dominator.items(), key=lambda pair: pair[0].index):
        left = [
            top
            for top, end in ends.items()
            if first.index <= top.index <= owner.index <= end.index < block.index
        ]
        if left:
            labelled.add(block)
            following[min(left, key=lambda top: top.index), True].append(block)
        elif block in labelled:
            following[owner, False].append(block)

    def way(source: BasicBlock, target: BasicBlock) -> list[Statement]:
        return [Jump(source, target)] if source.loop or target in labelled else code(target)

    def code(start: BasicBlock, looping: bool = False) -> list[Statement]:
        statements: list[Statement] = []
        pending = [start]
        while pending:
            block = pending.pop()
            if block in labelled and block is not start:
                statements.append(Label(block))
            if block in ends and not (looping and block is start):
                statements.append(Repeat(block, ends[block], code(block, looping=True)))
                pending += following[block, True][::-1]
                continue
            statements.append(block)
            pending += following[block, False][::-1]
            if block.returns or not block.successors:
                statements.append(Jump(block, None))
            elif block.test is not None:
                statements.append(If(block, *(way(block, after) for after in block.successors)))
            elif block.loop or block.successors[0] in labelled:
                statements.append(Jump(block, block.successors[0]))
            else:
                pending.append(block.successors[0])
        return statements

    return code(first)
