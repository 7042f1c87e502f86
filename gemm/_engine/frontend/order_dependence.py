"""Whether the order in which threads reach their atomics can decide if a kernel has a fault."""

from collections.abc import Iterable

from gemm._engine.frontend.control_dependence import arms, has_handovers, waits_for_a_signal
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import BasicBlock, Instruction, Program, uses

CLAIMS = ("cuda.atomic.cas", "cuda.atomic.exch")  # one thread alone wins the element
Forks = dict[BasicBlock, list[BasicBlock]]  # each with its arms


def order_matters(program: Program) -> bool:
    """It does not if atomics only deal out slots: every order uses the same ones, once each."""
    every = program.instructions
    atomics = {i for i in every if i.target and i.expr.has(Opcode.ATOMIC)}
    if not atomics:
        return False
    if has_handovers(program) or waits_for_a_signal(program):
        return True
    forks, decided = _decided_by(program, atomics)
    blocks = [block for ways in forks.values() for block in ways]
    if uses(blocks, Opcode.RAISE) or any(block.collective or block.unassigned for block in blocks):
        return True
    guarded = {i for block in blocks for i in block.instructions}
    optional = {i for f in forks for b in forks[f] if b.index > f.index for i in b.instructions}

    won = {name for i in atomics if i.operation.key in CLAIMS for name in _index(i)}
    copies = (i for i in every if i.operation.key == "move" and won & {*i.reads})
    slots = won | _dependents(every, [*atomics, *copies])
    own = decided | _dependents(every, (i for i in every if i.expr.has(Opcode.REGISTER)))
    accesses = [i for i in every if i.loads or i.stores]

    def is_harmless(access: Instruction) -> bool:
        rivals = [other for other in accesses if _conflict(access, other)]
        if slots & _place(access):
            return all(_place(other) == _place(access) for other in rivals)
        if rivals:  # but threads may all write one constant
            return rivals == [access] and own.isdisjoint(access.reads)
        if decided & _place(access):
            return False
        sure = (other for other in accesses if other not in optional)
        return own.isdisjoint(_place(access)) or any(_in_bounds(access, other) for other in sure)

    return not all(is_harmless(i) for i in accesses if i in guarded or decided & _place(i))


def _dependents(every: list[Instruction], sources: Iterable[Instruction]) -> set[str]:
    """The variables that these instructions' results reach, through memory too."""
    reached = set(sources)
    while True:
        names = {i.target for i in reached if i.target}
        buffers = {a.buffer for i in reached if not i.expr.has(Opcode.ATOMIC) for a in i.stores}
        more = {i for i in every if names & {*i.reads} or buffers & {a.buffer for a in i.loads}}
        if more <= reached:
            return names
        reached |= more


def _decided_by(program: Program, atomics: set[Instruction]) -> tuple[Forks, set[str]]:
    """The branches and the variables in which their results have a say."""
    every, forks = program.instructions, Forks()
    while True:
        names = _dependents(every, atomics.union(*(b.everything for f in forks for b in forks[f])))
        more = {block: arms(program, block) for block in program.blocks if block.test in names}
        if more == forks:
            return forks, names
        forks = more


def _index(access: Instruction) -> set[str]:
    return {arg for arg in access.args[1:2] if isinstance(arg, str)}


def _place(access: Instruction) -> set[str]:
    return {*access.reads[:1], *_index(access)}


def _conflict(first: Instruction, second: Instruction) -> bool:
    """Whether they would race if two threads ran them on one element."""
    if first.expr.has(Opcode.ATOMIC) and second.expr.has(Opcode.ATOMIC):
        return False
    return any(
        written.buffer is used.buffer and used.space != "local"
        for one, other in ((first, second), (second, first))
        for written in one.stores
        for used in other.loads | other.stores
    )


def _in_bounds(access: Instruction, other: Instruction) -> bool:
    """Whether `other` has the same index, into an array that is no larger."""
    sizes = [[a.shape for a in i.loads | i.stores] for i in (access, other)]
    return access.args[1] == other.args[1] and min(sizes[0]) >= max(sizes[1])
