"""What a running instruction can see, and the events through which observers watch it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.errors import KernelRaised
from gemm._engine.frontend.source import Site
from gemm._engine.run.lanes import EVERY, Batch, Lane, Mask, Value
from gemm._engine.run.memory import Array, Buffer, View
from gemm._engine.tracer.log import Action

MAX_PRINTED_LINES = 10_000  # a GPU's buffer for them is limited too
UNASSIGNED = -1  # a taint, which gets an origin at the line that reads the variable


@dataclass(slots=True, eq=False)
class MemoryAccess:
    """An access to one array, by the lanes of `mask`, all of which are in bounds."""

    site: Site
    array: Array
    action: Action
    dtype: np.dtype
    offset: Value  # in elements of `dtype`, from the start of the array's buffer
    mask: Mask
    count: int = 1  # neighbouring elements for each lane
    values: Sequence[Value] = ()  # `count` of them, about to be written
    valid: Value = None  # how many of the `count` are really read, if not all
    copying: bool = False  # a write by an asynchronous copy, which has only begun
    overwrites: bool = False  # an atomic exchange, which needs no earlier value
    cells: Any = None  # kept by `checks.shadow.cells_of`
    lane: Lane | None = None  # of one thread, for which `offset` and `values` list many accesses

    @property
    def width(self) -> int:
        return self.count * self.dtype.itemsize


@dataclass(frozen=True)
class BadIndex:
    """An access that is dropped for the lanes of `mask`. Without an `axis` it is misaligned."""

    site: Site
    view: View
    array: Array
    action: Action
    indices: Sequence[Value]
    mask: Mask
    count: int
    axis: int | None  # -1: the index that made the view


class Divergence(NamedTuple):
    """The lanes of `present` are at a barrier or warp operation; those of `absent` never come."""

    site: Site
    operation: str
    present: Mask
    absent: Mask
    elsewhere: Sequence[tuple[Site | None, str, Mask]]  # each with a key of `barriers.FATES`


class Shuffle(NamedTuple):
    """Each lane reads `lane` of its warp, which is `thread` of its block if that exists."""

    name: str
    lane: Value
    thread: Value
    unanswered: Mask  # the lanes whose source takes no part
    split: Divergence | None  # those of them that named it in their mask


class Observer:
    """A check, the counters or the recorder. It overrides the events that it cares about."""

    batch: Batch

    def start(self, batch: Batch) -> None:
        self.batch = batch

    def finish(self) -> None:
        """The batch has run."""

    def step(self, site: Site, mask: Mask) -> None:
        """A statement is about to run."""

    def access(self, access: MemoryAccess) -> None:
        """Memory is about to be read or written."""

    def watches(self, array: Array) -> bool:
        """Whether it needs, too, each `access` of this array by a thread that runs alone."""
        return False

    def written_cells(self, array: Array, lane: Lane) -> np.ndarray | None:
        """Whether each cell of this lane's copy has been written, for the caller to keep up."""

    def read_unwritten(self, access: MemoryAccess, cells: np.ndarray) -> None:
        """A thread that runs alone has read these of its `written_cells` too soon."""

    def copied(self, access: MemoryAccess) -> None:
        """An asynchronous copy has been waited for."""

    def renewed(self, array: Array, mask: Mask) -> None:
        """A device function's local array begins anew, in another call."""

    def bad_index(self, fault: BadIndex) -> None: ...

    def flops(self, site: Site, count: int) -> None: ...

    def barrier(self, site: Site, blocks: Mask) -> None:
        """These blocks have passed a barrier, and `batch.phase` has moved on."""

    def grid_barrier(self) -> None:
        """That barrier was for the whole grid, which is all in this batch."""

    def syncwarp(self, members: Value, mask: Mask) -> None: ...

    def fence(self, mask: Mask, whole_grid: bool) -> None: ...

    def split(self, split: Divergence) -> None: ...

    def absorbs(self, error: KernelRaised) -> bool:
        """Whether the running threads merely end at this exception, and the others go on."""
        return False


class ValueObserver(Observer):
    """An observer that follows the program, too. That costs a call for every instruction."""

    def entering(self, block: Any, mask: Mask) -> None:
        """A `BasicBlock` is about to run."""

    def ran(self, instruction: Any, args: Sequence[Any], result: Any, mask: Mask) -> None:
        """An `Instruction` has run."""

    def leaving(self, block: Any, mask: Mask) -> None:
        """The block's instructions have run, and its test or its barrier comes next."""

    def shuffled(self, shuffle: Shuffle) -> None: ...

    def indexed(
        self, instruction: Any, axis: int, array: Array, lane: Lane, index: Value, size: Value
    ) -> None:
        """A thread that runs alone has used these negative indices on a computed axis."""

    def indexed_forward(self, instruction: Any, axis: int) -> None:
        """It has used an index there that is not negative."""


class TaintTracker(ValueObserver):
    """Follows undefined values. A thread that runs alone keeps its own taints, and asks it these.

    Whatever has been reported already has the taint 0.
    """

    def taints(self, lane: Lane, names: Iterable[str]) -> dict[str, Any]:
        """Those of its variables that are undefined."""
        return {}

    def set_taint(self, name: str, mask: Mask, taint: Any) -> None: ...

    def origin(self, site: Site, read: Array | str, lane: Lane) -> int:
        """The taint of an array's first byte, if it is unwritten, or of an unassigned variable."""
        return 0

    def steered(self, branch: Site, taint: int) -> int:
        """The taint of what is chosen by a test that has this one."""
        return 0


class Machine:
    """The state of one batch, apart from its threads' variables."""

    site: Site  # the line that is running

    def __init__(self, batch: Batch, observers: Sequence[Observer]) -> None:
        self.batch, self.observers = batch, observers
        self.value_observers = [one for one in observers if isinstance(one, ValueObserver)]
        trackers = (one for one in observers if isinstance(one, TaintTracker))
        self.tracker = next(trackers, TaintTracker())
        self.mask: Mask = EVERY
        self.changes = 0  # grows whenever memory may have changed
        self.others_ready = False  # as a loop goes round, threads elsewhere could run
        self.flags: Sequence[Buffer] = ()  # those that hold a lock or a flag
        self.polls = self.signals = 0  # atomics on them, and changes to them
        self.taken: set[tuple[int, int]] = set()  # the branches that lanes took, as (from, to)
        self.printed: list[tuple[int, str]] = []  # (row, line)
        self.copy_groups: Value = np.int64(0)  # how many each thread has committed
        self.copies: list[tuple[MemoryAccess, Value]] = []  # those under way, and their groups

    def lines_after(self, earlier: list[str]) -> list[str]:
        """The lines that earlier batches printed, then this one's, block by block."""
        lines = earlier + [f"{line}\n" for _, line in sorted(self.printed, key=lambda one: one[0])]
        if len(lines) > MAX_PRINTED_LINES:
            lines[MAX_PRINTED_LINES:] = ["(further lines were dropped)\n"]
        return lines
