"""Races in a kernel with locks or flags, where a fence and an atomic can order two accesses.

For each cell and line this remembers a few accesses, as times of `happens_before`: the latest, and
the latest by another thread, warp and block. They are the least likely to have been handed over.
Where that sample leaves a doubt, the line is `crowded`, and the second run logs all its accesses.
"""

from bisect import bisect_right
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from gemm._engine.checks.access_log import AccessLog, spans
from gemm._engine.checks.happens_before import BLOCK, NO_ELEMENT, HappensBefore
from gemm._engine.checks.race_wording import Accessor, Party
from gemm._engine.checks.shadow import Cells, Shadow, cells_of, written_bits
from gemm._engine.frontend.control_dependence import flag_buffers, tested_atomics
from gemm._engine.frontend.ir import Opcode
from gemm._engine.frontend.program import Program
from gemm._engine.run.events import MemoryAccess, Observer
from gemm._engine.run.lanes import Batch, Launch, Mask, Value
from gemm._engine.run.memory import Buffer
from gemm.hardware import WARP


class Conflict(NamedTuple):
    """The races of one access with those of another line."""

    first: Party
    second: Party
    cells: np.ndarray  # the example comes first
    stale: bool  # the data is handed over, but the reader takes no fence


def only_atomic(program: Program) -> set[Buffer]:
    """The buffers that nothing but atomics use, such as a lock. They cannot have a race."""
    users: dict[bool, set[Buffer]] = {True: set(), False: set()}
    for i in program.instructions:
        users[i.expr.has(Opcode.ATOMIC)].update(array.buffer for array in i.loads | i.stores)
    return users[True] - users[False]


def _accessor(access: MemoryAccess) -> Accessor:
    return Accessor(access.site, access.array, access.action, False)


class Handovers(Observer):
    def __init__(self, launch: Launch, program: Program, logged: Container[Accessor]) -> None:
        self._threads, self._tested = launch.threads, {i.site for i in tested_atomics(program)}
        by_warp = "syncwarp" in program.features
        self._order = HappensBefore(launch.threads, by_warp, bool(logged))
        self._sizes = (1, WARP, launch.threads) if by_warp else (1, launch.threads)
        self._flags = {buffer: number for number, buffer in enumerate(flag_buffers(program))}
        self._raceless, self._logged = only_atomic(program), logged
        self._shadows: dict[Buffer, Shadow] = {}
        self._accessors: dict[Buffer, dict[Accessor, None]] = {}
        self._logs: dict[tuple[Shadow, Accessor], AccessLog] = {}
        self._first_read: dict[Buffer, int] = {}
        self._phases: list[tuple[int, np.ndarray, np.ndarray]] = []  # (from when, blocks, phases)
        self.conflicts: dict[tuple[Accessor, Accessor], Conflict] = {}
        self.followed: set[Buffer] = set()  # those in which a handover may have had a say
        self.crowded: set[Accessor] = set()
        self.first_giver: int | None = None  # the first thread whose access had to be handed over

    def start(self, batch: Batch) -> None:
        super().start(batch)
        self._order.start(batch)
        self._shadows = {key: shadow for key, shadow in self._shadows.items() if not shadow.shared}
        self._logs = {key: log for key, log in self._logs.items() if not key[0].shared}
        self._order.tick()
        self._phases.append((self._order.now, batch.numbers, batch.phase))

    def barrier(self, site: object, blocks: Mask) -> None:
        self._order.meet(blocks, BLOCK)
        self._phases.append((self._order.now, self.batch.numbers, self.batch.phase))

    def grid_barrier(self) -> None:
        self._shadows, self._logs, self._first_read = {}, {}, {}

    def syncwarp(self, members: Value, mask: Mask) -> None:
        self._order.syncwarp(members, mask)

    def fence(self, mask: Mask, whole_grid: bool) -> None:
        self._order.fence(mask, whole_grid)

    def clears(self, buffer: Buffer) -> bool:
        """Whether handovers have so far ordered every access to it."""
        racing = {first.array.buffer for first, _ in self.conflicts}
        return buffer in self.followed and buffer not in racing

    def access(self, access: MemoryAccess) -> None:
        buffer, order = access.array.buffer, self._order
        releases = access.action == "atomic" and buffer in self._flags
        if buffer in self._raceless and not releases:
            return
        order.tick()
        cells = cells_of(access, self.batch, apart=True)
        lanes = cells.row * self._threads + cells.thread
        if releases:
            order.atomic(lanes, self._elements(access, cells), access.site in self._tested)
        if buffer not in self._raceless and len(lanes):
            self._check(access, cells, lanes)

    def _elements(self, access: MemoryAccess, cells: Cells) -> np.ndarray:
        """A number for each lane's element, which no other lock or flag of the launch has."""
        buffer = access.array.buffer
        place = cells.cell * buffer.cell // access.dtype.itemsize
        if access.array.space == "shared":
            place = place + self.batch.numbers[cells.row] * buffer.size
        return place * len(self._flags) + self._flags[buffer]

    def _check(self, access: MemoryAccess, cells: Cells, lanes: np.ndarray) -> None:
        buffer, order, shared = access.array.buffer, self._order, access.array.space == "shared"
        shadow = self._shadows.setdefault(buffer, Shadow(buffer, shared))
        shadow.cells(access, self.batch, apart=True)
        accessor = _accessor(access)
        accessors = self._accessors.setdefault(buffer, {})
        accessors[accessor] = None
        if order.active.any():
            self.followed.add(buffer)
        if access.action == "read":
            self._first_read.setdefault(buffer, order.now)

        times, owner = order.now + order.turns[lanes], shadow.table("owner", np.int32)
        owner[cells.key[::-1]] = np.arange(len(lanes))[::-1]
        first = owner[cells.key]  # the first lane at each lane's cell
        changed = shadow.table("changed")
        settled = changed[cells.key]  # the write of that time stands for all before it
        if access.action == "write":
            values = written_bits(access, self.batch)
            memory = buffer.typed(values.dtype).reshape(shadow.rows, -1)
            changes = memory[cells.row if shared else 0, cells.cell] != values
            changed[cells.key[changes]] = order.now
            clashes = np.flatnonzero((values != values[first]) & (lanes != lanes[first]))
            if len(clashes) and (accessor, accessor) not in self.conflicts:
                self._add(access, accessor, times[first[clashes]], clashes, stale=False)
        for other in accessors:
            if other.action == access.action != "write":
                continue
            if (shadow, other) in self._logs:
                self._compare_with_log(access, shadow, other, lanes)
                continue
            earlier = np.stack([shadow.table((other, s))[cells.key] for s in (0, *self._sizes)])
            if other.action == access.action:  # equal values excuse two writes
                earlier[earlier >= changed[cells.key]] = 0
            earlier[1:] *= earlier[1:] >= settled
            slots, places = earlier.nonzero()
            if len(places):
                doubt = self._compare(access, other, earlier[slots, places], places, lanes[places])
                if doubt and slots.any():
                    self.crowded.add(other)
        if accessor in self._logged:
            self._logs.setdefault((shadow, accessor), AccessLog()).add(cells.key, times)
        else:
            self._remember(shadow, accessor, cells.key, times, times[first])

    def _compare_with_log(
        self, access: MemoryAccess, shadow: Shadow, by: Accessor, lanes: np.ndarray
    ) -> None:
        """Compare each lane with every logged access to its cell."""
        order, log, keys = self._order, self._logs[shadow, by], access.cells.key
        ranked = keys.argsort()
        distinct, starts, counts = np.unique(keys[ranked], return_index=True, return_counts=True)
        cells, times, lengths, told, since = log.runs()
        at = np.asarray(distinct.searchsorted(cells)) % len(distinct)
        hit = distinct[at] == cells
        if by.action == access.action:
            hit &= times < shadow.table("changed")[cells]

        # Pairs can be far too many. But mostly all the lanes at a cell have heard from one flag.
        fenced = access.action == "read" and not shadow.shared
        fenced &= times[hit].max(initial=0) > self._first_read.get(by.array.buffer, order.now)
        flags, until = order.heard_by_all(lanes[ranked], starts, fenced)
        asked = np.flatnonzero(hit & ~((told == flags[at]) & (since > 0) & (since <= until[at])))
        asked = asked[until[at[asked]].argsort()]  # a time has one flag
        told[asked], since[asked] = flags[at[asked]], until[at[asked]]
        for which, earlier in spans(times[asked], lengths[asked]):
            runs = asked[which]
            known = earlier < since[runs]
            for part in np.split(np.arange(len(runs)), np.flatnonzero(np.diff(since[runs])) + 1):
                if len(part := part[known[part]]):
                    point = told.item(runs[part[0]]), since.item(runs[part[0]])
                    known[part] = order.known_to_element(*point, earlier[part], shadow.shared)
            runs, earlier = runs[~known], earlier[~known]
            since[runs] = 0
            for pair, rank in spans(starts[at[runs]], counts[at[runs]]):
                if (by, _accessor(access)) in self.conflicts:
                    break
                self._compare(access, by, earlier[pair], ranked[rank], lanes[ranked[rank]])
        if access.action == "write":  # from now on it stands for them
            log.keep(~hit)

    def _compare(
        self,
        access: MemoryAccess,
        by: Accessor,
        earlier: np.ndarray,
        places: np.ndarray,
        lanes: np.ndarray,
    ) -> bool:
        """Report the `earlier` accesses that are not ordered before those of `lanes`.

        Say whether it took more than barriers to tell.
        """
        order, buffer, numbers = self._order, access.array.buffer, self._order.numbers[lanes]
        apart = self._group(earlier, self._threads) != numbers // self._threads
        open_ = (earlier > order.met[BLOCK, lanes]) & (self._group(earlier, 1) != numbers)
        doubt = bool((open_ | apart).any())
        if len(self._sizes) > 2:
            open_ &= ~order.met_in_warp(earlier, lanes)
        open_ &= ~apart & ~self.batch.diverged[lanes // self._threads]
        known = self.conflicts.get((by, _accessor(access)))
        if known and known.first.block != known.second.block:
            return doubt
        # A race between blocks makes the better example, because a barrier would not cure it.
        asked = apart.nonzero()[0] if known else np.append(apart.nonzero(), open_.nonzero())
        if not len(asked):
            return doubt
        earlier, places, lanes = earlier[asked], places[asked], lanes[asked]
        if self.first_giver is None:
            self.first_giver = order.thread_of(earlier.item(0))
        elements = np.full(len(asked), NO_ELEMENT)
        if by.action == "atomic" and buffer in self._flags:
            elements = self._elements(access, access.cells)[places]
        # Once an array has been read, a cache may hold old values, which only a fence discards.
        cached = apart[asked] & (earlier > self._first_read.get(buffer, order.now))
        cached &= access.action == "read"
        if len(racing := order.unordered(earlier, lanes, elements, cached)):
            without_fence = (part[racing] for part in (earlier, lanes, elements, cached & False))
            stale = not len(order.unordered(*without_fence))
            self._add(access, by, earlier[racing], places[racing], stale)
        return doubt

    def _group(self, times: np.ndarray, size: int) -> Value:
        """A number for the thread, warp or block that made each access."""
        numbers = self._order.thread_of(times)
        if size in (1, self._threads):
            return numbers // size
        return numbers - numbers % self._threads % size

    def _remember(
        self, shadow: Shadow, by: Accessor, keys: np.ndarray, times: np.ndarray, firsts: np.ndarray
    ) -> None:
        latest = shadow.table((by, 0))
        before = latest[keys]
        latest[keys] = times
        times = latest[keys]  # of several lanes at one cell, the last
        for candidates in (before, firsts):
            if (others := (candidates != 0) & (candidates != times)).any():
                for size in self._sizes:
                    differ = others & (self._group(candidates, size) != self._group(times, size))
                    shadow.table((by, size))[keys[differ]] = candidates[differ]

    def _add(
        self,
        access: MemoryAccess,
        by: Accessor,
        earlier: np.ndarray,
        places: np.ndarray,
        stale: bool,
    ) -> None:
        accessor, cells = _accessor(access), access.cells
        turn = self._order.turns.item(
            cells.row[places[0]] * self._threads + cells.thread[places[0]]
        )
        parties = self._party(by, earlier.item(0)), self._party(accessor, self._order.now + turn)
        self.conflicts[by, accessor] = Conflict(*parties, cells.cell[places], stale)

    def _party(self, accessor: Accessor, time: int) -> Party:
        block, thread = divmod(self._order.thread_of(time), self._threads)
        index = bisect_right(self._phases, time, key=lambda entry: entry[0]) - 1
        _, blocks, phases = self._phases[index]
        row = blocks.searchsorted(block) if len(phases) > 1 else 0
        return Party(accessor, block, thread, phases.item(row))
