"""Which instructions have a say in which way a thread goes."""

from collections.abc import Iterable

from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import BasicBlock, Instruction, Program
from gemm._engine.run.memory import Buffer


def control_slice(
    program: Program, branches: Iterable[BasicBlock], also: Iterable[Instruction] = ()
) -> tuple[set[Instruction], set[str]]:
    """The instructions and the variables on which `branches`, or one of `also`, depend."""
    every = program.instructions
    names = {block.test for block in branches if isinstance(block.test, str)}
    buffers: set[Buffer] = set()
    kept = set(also)
    while True:
        names.update(name for i in kept for name in i.reads)
        buffers.update(array.buffer for i in kept for array in i.loads | i.stores)
        more = {i for i in every if i.target in names or any(a.buffer in buffers for a in i.stores)}
        if more <= kept:
            return kept, names
        kept |= more


def arms(program: Program, branch: BasicBlock) -> list[BasicBlock]:
    """The blocks that may run between a branch and the place where its ways join."""
    start, join = branch.index + 1, max(after.index for after in branch.successors)
    while True:
        reached = [
            after.index for block in program.blocks[start:join] for after in block.successors
        ]
        if all(start <= index <= join for index in reached):
            return program.blocks[start:join]
        start, join = min(start, *reached), max(join, *reached)


def controlling_variables(program: Program, end: BasicBlock) -> tuple[set[str], bool]:
    """The variables that decide whether a loop goes on, and whether they alone do.

    If memory has a say too, so has whatever decides what the loop writes.
    """
    body, names, pure = program.body(end), set[str](), True

    def counts(instruction: Instruction) -> bool:
        return instruction.target in names or (bool(instruction.stores) and not pure)

    def matters(branch: BasicBlock) -> bool:
        """Whether, before its arms join, one of them leaves the loop or does what counts."""
        ways = arms(program, branch)
        return end in ways or any(counts(i) for block in ways for i in block.everything)

    every = [instruction for block in body for instruction in block.everything]
    while True:
        pure = all(i.pure for i in every if i.target in names)
        more = {block.test for block in body if isinstance(block.test, str) and matters(block)}
        more.update(name for i in every if counts(i) for name in i.reads)
        if more <= names:
            return names & body[0].live, pure
        names |= more


def tested_atomics(program: Program) -> list[Instruction]:
    """Those whose result decides what a thread does next."""
    used = [i for i in program.instructions if i.stores and i.target]
    if not used:
        return []
    forks = [block for block in program.blocks if len(set(map(_next_deed, block.successors))) > 1]
    names = control_slice(program, forks)[1]
    return [i for i in used if i.target in names]


def flag_buffers(program: Program) -> list[Buffer]:
    """Those that hold a lock or a flag."""
    return list(dict.fromkeys(array.buffer for i in tested_atomics(program) for array in i.stores))


def signalling_blocks(program: Program) -> set[BasicBlock]:
    """Those with an atomic on a lock or a flag."""
    flags = flag_buffers(program)
    return {
        block
        for block in program.blocks
        for i in block.instructions
        if i.expr.has(Opcode.ATOMIC) and any(array.buffer in flags for array in i.stores)
    }


def waits_for_a_signal(program: Program) -> bool:
    """Whether a loop watches an element with an atomic, other than to take a lock or a slot."""
    for end in program.blocks:
        for block in program.blocks[end.successors[0].index : end.index] if end.may_spin else ():
            for i in block.instructions:
                name = str(i.operation.key).partition("cuda.atomic.")[2]
                swaps = name.startswith("c") and i.args[-2] != i.args[-1]
                counts = name in ("add", "sub") and type(i.args[-1]) is not str and i.args[-1]
                if name and i.target and name != "exch" and not swaps and not counts:
                    return bool(tested_atomics(program))
    return False


def has_handovers(program: Program) -> bool:
    """Whether it may have a lock or a flag. In any other program a fence orders nothing."""
    return "fence" in program.features and bool(tested_atomics(program))


def _next_deed(block: BasicBlock) -> BasicBlock:
    """The first block from here on that does more than `pass`."""
    while len(block.successors) == 1 and not block.loop and not block.returns:
        if any(i.target or not i.pure for i in block.everything):
            break
        block = block.successors[0]
    return block
