"""`race`: two threads use one element, at least one changes it, and nothing orders them."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm._engine.checks import ordering
from gemm._engine.checks.base import Check
from gemm._engine.checks.fences import Handovers, only_atomic
from gemm._engine.checks.ordering import accessor_of, stamp, thread_of
from gemm._engine.checks.race_wording import Accessor, Party, describe
from gemm._engine.checks.shadow import Cells, Shadow, cell_count, written_bits
from gemm._engine.frontend.control_dependence import has_handovers, tested_atomics
from gemm._engine.frontend.program import Program
from gemm._engine.frontend.source import Site
from gemm._engine.run.events import MemoryAccess
from gemm._engine.run.lanes import Batch, Launch, Mask, Value
from gemm._engine.run.memory import Array, Buffer
from gemm._engine.tracer.report import Finding

# The earlier actions with which each conflicts. Equal values excuse two writes, so a write
# conflicts only with an "old write": one whose value has since been replaced.
CONFLICTS = {
    "read": ("write", "atomic"),
    "write": ("read", "atomic", "old write"),
    "atomic": ("write", "read"),
}


@dataclass
class _Race:
    """All the races between two lines on one buffer."""

    first: Party
    second: Party
    cell: int
    cells: np.ndarray  # of bool
    unfinished_copy: bool = False
    stale: bool = False


class RaceCheck(Check):
    def __init__(self, launch: Launch, program: Program, logged: Container[Accessor]) -> None:
        super().__init__(launch)
        self._features = features = set(program.features)
        self.handovers = Handovers(launch, program, logged) if has_handovers(program) else None
        self._raceless = only_atomic(program)
        if tested_atomics(program):
            features.add("tested atomic")
        self._in_block = ordering.WithinBlock(by_warp="syncwarp" in features)
        self._shadows: dict[Buffer, Shadow] = {}
        self._accessors: dict[Accessor, int] = {}
        self._found: dict[tuple[Buffer, frozenset[Any]], _Race] = {}
        self._time = 1  # of the next batch's first phase

    def start(self, batch: Batch) -> None:
        super().start(batch)
        self._shadows = {key: shadow for key, shadow in self._shadows.items() if not shadow.shared}
        self._in_warp = ordering.WithinWarp(batch) if "syncwarp" in self._features else None
        if self.handovers:
            self.handovers.start(batch)

    def finish(self) -> None:
        self._time += (int(self.batch.phase.max()) + 1) * self.batch.blocks

    def barrier(self, site: Site, blocks: Mask) -> None:
        if self._in_warp:
            self._in_warp.barrier(blocks)
        if self.handovers:
            self.handovers.barrier(site, blocks)

    def syncwarp(self, members: Value, mask: Mask) -> None:
        if self._in_warp:
            self._in_warp.syncwarp(members, mask)
        if self.handovers:
            self.handovers.syncwarp(members, mask)

    def fence(self, mask: Mask, whole_grid: bool) -> None:
        if self.handovers:
            self.handovers.fence(mask, whole_grid)

    def grid_barrier(self) -> None:
        """Nothing before it races with anything after it, so settle what there is."""
        for buffer in [buffer for buffer, shadow in self._shadows.items() if not shadow.shared]:
            self._add_races_between_blocks(buffer, self._shadows[buffer])
            self._shadows[buffer] = Shadow(buffer, False)
        if self.handovers:
            self.handovers.grid_barrier()

    def overtaken(self, buffer: Buffer) -> np.ndarray:
        """By (row, cell) of this batch: whether a read there raced with a write that came later."""
        shadow = self._shadows.get(buffer)
        return (
            shadow.table("overtaken", bool).reshape(shadow.rows, -1)
            if shadow and not (self.handovers and self.handovers.clears(buffer))
            else np.zeros(1, bool)
        )

    def raced_on(self) -> set[Buffer]:
        """The buffers that have a race. Ask it after `findings`."""
        return {buffer for (buffer, _), race in self._found.items() if race.cells.any()}

    def watches(self, array: Array) -> bool:
        return array.space in ("global", "shared") and array.buffer.writable

    def access(self, access: MemoryAccess) -> None:
        if not self.watches(array := access.array):
            return
        if self.handovers:
            self.handovers.access(access)
            if array.space == "global" and array.buffer in self.handovers.followed:
                return
        if array.buffer in self._raceless:
            return
        if array.buffer not in self._shadows:
            self._shadows[array.buffer] = Shadow(array.buffer, array.space == "shared")
        shadow, accessor = self._shadows[array.buffer], self._accessor(access)
        cells = shadow.cells(access, self.batch, apart=bool(self._in_warp))
        rivals = None
        if access.action == "write":
            cells, rivals = self._compare_values(access, shadow, cells, accessor)
        new = self._stamps(shadow, cells, accessor)

        if "copying" in shadow.tables:
            self._report(access, shadow, cells, shadow.tables["copying"][cells.key], True)
        for action in CONFLICTS[access.action]:
            earlier = self._in_block.unordered(shadow, action, cells, new)
            if self._in_warp and earlier is not None:
                in_warp = self._in_warp.unordered(shadow, action, cells)
                earlier = earlier if in_warp is None else np.where(earlier, earlier, in_warp)
            if earlier is not None:
                self._report(access, shadow, cells, earlier)
                if action == "read":
                    shadow.table("overtaken", bool)[cells.key[earlier != 0]] = True
        if rivals is not None:
            self._report(access, shadow, cells, rivals)
        self._remember(access, shadow, cells, new, accessor)
        if access.copying:
            shadow.table("copying")[cells.key] = new

    def copied(self, access: MemoryAccess) -> None:
        # To other threads it is a write made now, so they need a barrier after the wait.
        shadow, accessor = self._shadows[access.array.buffer], self._accessor(access)
        cells = shadow.cells(access, self.batch, apart=bool(self._in_warp))
        shadow.table("copying")[cells.key] = 0
        self._remember(access, shadow, cells, self._stamps(shadow, cells, accessor), accessor)

    def _accessor(self, access: MemoryAccess) -> int:
        key = Accessor(access.site, access.array, access.action, access.copying)
        number = self._accessors.setdefault(key, len(self._accessors) + 1)
        if number >> ordering.ACCESSOR_BITS:
            raise access.site.error("this kernel has too many array accesses for the tracer")
        return number

    def _phases(self, cells: Cells) -> Value:
        phase = self.batch.phase
        return phase[cells.row, 0] if len(phase) > 1 else phase[0, 0]

    def _stamps(self, shadow: Shadow, cells: Cells, accessor: int) -> np.ndarray:
        time = self._phases(cells) + 1
        if not shadow.shared:  # blocks share these cells, so no two may have the same time
            time = self._time + (time - 1) * self.batch.blocks + cells.row
        return stamp(time, cells.thread, accessor)

    def _remember(
        self, access: MemoryAccess, shadow: Shadow, cells: Cells, new: Value, accessor: int
    ) -> None:
        self._in_block.remember(shadow, access.action, cells, new)
        if self._in_warp:
            self._in_warp.remember(shadow, access.action, cells, accessor)
        if not shadow.shared and self.launch.blocks > 1:
            phase = np.minimum(self._phases(cells), 2**ordering.PHASE_BITS - 1)
            time = self.batch.numbers[cells.row] << ordering.PHASE_BITS | phase
            ordering.BetweenBlocks.remember(
                shadow, access.action, cells, stamp(time, cells.thread, accessor)
            )

    def _compare_values(
        self, access: MemoryAccess, shadow: Shadow, cells: Cells, accessor: int
    ) -> tuple[Cells, np.ndarray | None]:
        """Note the earlier writes whose values this one replaces.

        Also give, for each lane, the stamp of another that now writes a different value there.
        """
        batch, buffer = self.batch, access.array.buffer

        def company() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            new, order = self._stamps(shadow, cells, accessor), np.arange(len(cells.key))
            owner = shadow.table("owner", np.int32)
            owner[cells.key[::-1]] = order[::-1]
            last = shadow.table(("write", "high"))[cells.key]
            again = (last ^ new) >> ordering.TIME_SHIFT == 0 if shadow.shared else last != 0
            return new, owner[cells.key], again

        new, owner, again = company()
        if not again.any() and (owner == np.arange(len(owner))).all():
            return cells, None
        if cells.rows < batch.blocks:  # the values differ from block to block
            cells = shadow.cells(access, batch, apart=True)
            new, owner, again = company()

        values = written_bits(access, batch)
        memory = buffer.typed(values.dtype).reshape(shadow.rows, -1)
        replaced = again & (memory[cells.row if shadow.shared else 0, cells.cell] != values)
        clashing = values != values[owner]
        shadow.table("varied", bool)[cells.key[replaced | clashing]] = True
        if replaced.any():
            self._in_block.supersede(shadow, cells.key[replaced])
            if self._in_warp:
                self._in_warp.supersede(shadow, cells.key[replaced])
        clashing &= cells.row == cells.row[owner]
        return cells, np.where(clashing, new[owner], 0)

    def _report(
        self,
        access: MemoryAccess,
        shadow: Shadow,
        cells: Cells,
        earlier: np.ndarray,
        copy: bool = False,
    ) -> None:
        """Record a race between each lane and the access, if any, that `earlier` holds for it."""
        if not earlier.any():
            return
        batch, accessors = self.batch, list(self._accessors)
        racing = np.flatnonzero((earlier != 0) & ~batch.diverged[cells.row])
        numbers = accessor_of(earlier[racing])
        for number in np.unique(numbers):
            lanes = racing[numbers == number]
            foremost = lanes[cells.row[lanes] == cells.row[lanes[0]]]
            lane = foremost[thread_of(earlier[foremost]).argmin()]
            row = int(cells.row[lane])
            block, phase = int(batch.numbers[row]), batch.at(batch.phase, (row, 0))
            began = int(earlier[lane] >> ordering.TIME_SHIFT) - 1 if copy else phase
            first = Party(accessors[number - 1], block, int(thread_of(earlier[lane])), began)
            second = Party(
                accessors[self._accessor(access) - 1], block, int(cells.thread[lane]), phase
            )
            self._add(first, second, cells.cell[lanes], cells.cell[lane], copy)

    def _add(self, first: Party, second: Party, cells: Any, cell: Any, copy: bool = False) -> _Race:
        lines = frozenset(party.accessor.site.place for party in (first, second))
        key = first.accessor.array.buffer, lines
        race = self._found.get(key)
        # A race between blocks makes the better example, because a barrier would not cure it.
        wider = race and race.first.block == race.second.block and first.block != second.block
        if race is None or wider or first.block < race.first.block or not race.cells.any():
            known = race.cells if race else np.zeros(cell_count(key[0]), bool)
            race = self._found[key] = _Race(first, second, int(cell), known, copy)
        race.cells[cells] = True
        return race

    def _add_races_between_blocks(self, buffer: Buffer, shadow: Shadow) -> None:
        cells, firsts, lasts = ordering.BetweenBlocks.races(shadow)
        for (owner, _), race in self._found.items():
            if owner is buffer:  # no barrier would cure these, so they replace races within a block
                race.cells[cells] = False
        accessors = list(self._accessors)

        def party(packed: int) -> Party:
            block, phase = divmod(packed >> ordering.TIME_SHIFT, 2**ordering.PHASE_BITS)
            return Party(accessors[accessor_of(packed) - 1], block, thread_of(packed), phase)

        pairs = accessor_of(firsts) << ordering.ACCESSOR_BITS | accessor_of(lasts)
        for pair in np.unique(pairs):
            chosen = np.flatnonzero(pairs == pair)
            first, second = party(int(firsts[chosen[0]])), party(int(lasts[chosen[0]]))
            self._add(first, second, cells[chosen], cells[chosen[0]])

    def _excuse_handovers(self, handovers: Handovers) -> None:
        """Where locks or flags are at work, their races replace those that barriers leave."""
        copied = {accessor.array.buffer for accessor in self._accessors if accessor.copying}
        followed = handovers.followed - copied
        self._found = {key: race for key, race in self._found.items() if key[0] not in followed}
        for first, second, cells, stale in handovers.conflicts.values():
            if first.accessor.array.buffer in followed:
                race = self._add(first, second, cells, cells[0])
                race.stale |= stale and race.second is second

    def findings(self) -> list[Finding]:
        for buffer, shadow in self._shadows.items():
            if not shadow.shared:
                self._in_block.forget(shadow)
                self._add_races_between_blocks(buffer, shadow)
        if self.handovers:
            self._excuse_handovers(self.handovers)
        found = []
        for (buffer, _), race in self._found.items():
            itemsize = race.first.accessor.array.dtype.itemsize
            count = len(np.unique(np.flatnonzero(race.cells) * buffer.cell // itemsize))
            if count:
                parties = race.first, race.second
                notes = self._features | {"unfinished copy" if race.unfinished_copy else ""}
                if race.stale:
                    notes.add("stale")
                if race.first.block != race.second.block and not self.handovers:
                    if ordering.BetweenBlocks.has_one_writer(self._shadows[buffer], race.cell):
                        notes.add("one writer")
                found.append(describe(self, parties, race.cell * buffer.cell, count, notes))
        return sorted(found, key=lambda one: (one.lines, one.array))
