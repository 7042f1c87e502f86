"""Find an endless loop in seconds, however large the launch.

A pass of a loop is slow for a whole batch under every check. So when a batch has looped for long,
one of its blocks is run ahead alone, on a copy of the arguments, and with only the instructions
that steer it. A GPU may run any block first, so if that one passes the limit then the launch does.
"""

from collections.abc import Callable

from gemm._engine.errors import StepLimitError, TraceError
from gemm._engine.frontend.control_dependence import control_slice
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import Program
from gemm._engine.run.lanes import Batch, Passing, ThreadGroup

# The first look comes after this many passes of one thread, or this many in all.
FIRST_LOOK, FIRST_LOOK_IN_ALL = 1000, 2**21


class Lookahead:
    """`run_ahead` is given a batch of one block, and the thread that matters in it, if only one."""

    def __init__(self, run_ahead: Callable[[Batch, int | None, Passing], None]) -> None:
        self._run_ahead = run_ahead
        self._explained = 0  # so many passes need no looking into
        self._ends: dict[tuple[int, int], bool] = {}  # by block and thread

    def passing(self, batch: Batch, group: ThreadGroup) -> None:
        """For a run with `max_steps`."""
        first_look = min(FIRST_LOOK, FIRST_LOOK_IN_ALL // (batch.blocks * batch.threads))
        if group.steps > max(first_look, self._explained):
            self._explained = 2 * group.steps
            self._look(batch, batch.first_lane(group.mask)[0], None)

    def will_end(self, batch: Batch, group: ThreadGroup) -> bool:
        """Whether the group's first thread is known to end. Raises if it is known not to."""
        row, thread = batch.first_lane(group.mask)
        if (who := (int(batch.numbers[row]), thread)) not in self._ends:
            self._ends[who] = self._look(batch, row, thread)
        return self._ends[who]

    def _look(self, batch: Batch, row: int, thread: int | None) -> bool:
        alone = Batch(batch.launch, batch.numbers[[row]])
        try:
            self._run_ahead(alone, thread, self._follow)
        except TraceError as error:
            # Leave any other error to the full run, and a block that may wait for its neighbours.
            if isinstance(error, StepLimitError) and not alone.spun:
                raise
            return False
        return True

    def _follow(self, batch: Batch, group: ThreadGroup) -> None:
        self._explained = max(self._explained, group.steps)


def keep_control_slice(program: Program) -> bool:
    """Drop what has no say in which way a thread goes. Say whether other threads have none."""
    every = program.instructions
    collectives = {block.collective[1] for block in program.blocks if block.collective}
    essential = {i for i in every if not (i.pure or i.loads or i.stores)}  # such as a barrier
    kept, _ = control_slice(program, program.blocks, essential - collectives)
    if kept & collectives or any(i.stores for i in kept):
        kept, _ = control_slice(program, program.blocks, essential)
    else:  # threads that tell each other nothing need not wait for each other
        for block in program.blocks:
            block.collective = None

    written = {array.buffer for array in program.written}
    for block in program.blocks:
        block.instructions = [i for i in block.instructions if i in kept]
        for i in block.instructions:  # memory that no line writes is as good as a constant
            i.pure |= bool(i.loads) and not any(array.buffer in written for array in i.loads)
    return all(i.pure or (i.loads and not i.stores) or i.expr.has(Opcode.RAISE) for i in kept)
