"""`uninitialized`: a read of shared or local memory that nothing has written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gemm._engine.checks.base import VERBS, Check, finding, several, subscript
from gemm._engine.checks.races import RaceCheck
from gemm._engine.checks.shadow import Shadow, cell_count
from gemm._engine.frontend.source import Site
from gemm._engine.run.events import BadIndex, MemoryAccess
from gemm._engine.run.lanes import EVERY, Batch, Lane, Launch, Mask, point
from gemm._engine.run.memory import Array, Buffer
from gemm._engine.tracer.report import Finding, Side

CURES = {
    "shared": "Write every element that is read, with a zero where there is no data, then call "
    "cuda.syncthreads().",
    "local": "Set every element before it is used.",
}


@dataclass
class _Reads:
    """One line's reads of unwritten cells of one array."""

    access: MemoryAccess
    readers: np.ndarray  # in this batch, by (row, cell): phase * threads + thread + 1, or 0
    example: tuple[Side, int] | None = None
    cells: set[int] = field(default_factory=set)


class UninitializedCheck(Check):
    def __init__(self, launch: Launch, races: RaceCheck) -> None:
        super().__init__(launch)
        self._races = races
        self._found: dict[tuple[Any, Array], _Reads] = {}

    def start(self, batch: Batch) -> None:
        super().start(batch)
        self._shared: dict[Buffer, Shadow] = {}
        self._local: dict[Buffer, np.ndarray] = {}
        self._everywhere: set[tuple[Buffer, int]] = set()  # local elements that every lane wrote
        self._missed: dict[Buffer, np.ndarray] = {}  # blocks that had a write dropped

    def bad_index(self, fault: BadIndex) -> None:
        if fault.action != "read":
            earlier = self._missed.get(fault.array.buffer, False)
            self._missed[fault.array.buffer] = np.asarray(earlier | fault.mask.any(axis=1))

    def renewed(self, array: Array, mask: Mask) -> None:
        if array.buffer in self._local:
            self._local[array.buffer] &= ~mask
            self._everywhere = {one for one in self._everywhere if one[0] is not array.buffer}

    def access(self, access: MemoryAccess) -> None:
        if access.array.space == "local":
            self._access_local(access)
        elif access.array.space == "shared":
            shadow = self._shadow(access.array.buffer)
            cells = shadow.cells(access, self.batch)
            written = shadow.table("written", bool)
            if access.action != "write" and not access.overwrites:
                if (fresh := ~written[cells.key]).any():
                    rows = cells.row[fresh] if cells.rows > 1 else self.batch.row
                    self._suspect(access, rows, cells.thread[fresh], cells.cell[fresh])
            if access.action != "read":
                written[cells.key] = True

    def written_cells(self, array: Array, lane: Lane) -> np.ndarray | None:
        if array.space == "shared":
            shadow = self._shadow(array.buffer)
            shadow.widen(self.batch.blocks)
            return shadow.table("written", bool).reshape(shadow.rows, -1)[lane[0]]
        self._everywhere.clear()  # the caller may begin the array anew
        return self._local_flags(array)[:, lane[0], lane[1]] if array.space == "local" else None

    def read_unwritten(self, access: MemoryAccess, cells: np.ndarray) -> None:
        assert access.lane
        if access.array.space == "local":
            cells = cells * (access.dtype.itemsize // access.array.buffer.cell)
        self._suspect(access, *access.lane, cells)

    def _shadow(self, buffer: Buffer) -> Shadow:
        return self._shared.get(buffer) or self._shared.setdefault(buffer, Shadow(buffer, True))

    def _local_flags(self, array: Array) -> np.ndarray:
        if array.buffer not in self._local:
            elements = array.buffer.size // array.dtype.itemsize
            self._local[array.buffer] = np.zeros((elements, *self.batch.shape), bool)
        return self._local[array.buffer]

    def _access_local(self, access: MemoryAccess) -> None:
        batch, buffer, offset = self.batch, access.array.buffer, access.offset
        if not offset.ndim and (buffer, offset) in self._everywhere:
            return
        written = self._local_flags(access.array)
        if offset.ndim:
            offset = np.where(access.mask, offset, 0)
        place = (offset, batch.row, batch.thread) if offset.ndim else offset
        if access.action == "write":
            written[place] |= access.mask
            if access.mask is EVERY and not offset.ndim:
                self._everywhere.add((buffer, offset))
        elif (fresh := access.mask & ~written[place]).any():
            cell = batch.pick(offset, fresh) * (access.dtype.itemsize // buffer.cell)
            rows, threads = fresh.nonzero()
            self._suspect(access, rows, threads, cell)

    def _suspect(self, access: MemoryAccess, rows: Any, threads: Any, cells: np.ndarray) -> None:
        """Note these reads. Whether they are a fault of their own shows when the batch ends."""
        batch, key = self.batch, (access.site.place, access.array)
        reads = self._found.setdefault(key, _Reads(access, np.zeros(0)))
        if not reads.readers.size:
            reads.readers = np.zeros((batch.blocks, cell_count(access.array.buffer)), np.int64)
        rows, threads, cells = (a.ravel()[::-1] for a in np.broadcast_arrays(rows, threads, cells))
        phase = batch.spread(batch.phase)[rows, 0]
        known = reads.readers[rows, cells]
        reads.readers[rows, cells] = np.where(known, known, phase * batch.threads + threads + 1)

    def finish(self) -> None:
        batch = self.batch
        for (_, array), reads in self._found.items():
            readers, reads.readers = reads.readers, np.zeros(0)
            if not readers.size:
                continue
            # The write may exist, but have come too late, been skipped or gone astray.
            excused = self._missed.get(array.buffer, False) | batch.diverged & (
                array.space == "shared"
            )
            raced = self._races.overtaken(array.buffer)
            rows, cells = np.nonzero((readers > 0) & ~excused[:, None] & ~raced)
            reads.cells.update(
                np.unique(cells * array.buffer.cell // array.dtype.itemsize).tolist()
            )
            if len(rows) and not reads.example:
                phase, thread = divmod(readers[rows[0], cells[0]] - 1, batch.threads)
                access = reads.access
                side = self.side(access.site, access.action, batch.numbers[rows[0]], thread, phase)
                reads.example = side, cells[0]

    def findings(self) -> list[Finding]:
        found = []
        for (_, array), reads in self._found.items():
            if reads.example:
                found.append(
                    self._describe(reads.access.site, array, *reads.example, len(reads.cells))
                )
        return sorted(found, key=lambda one: (one.lines, one.array))

    def _describe(self, site: Site, array: Array, side: Side, cell: int, count: int) -> Finding:
        element = array.elements(cell * array.buffer.cell)
        headline = f" read of {subscript(array.name, element)}, block {point(side.block)}"
        note = f"thread {point(side.thread)} {VERBS[side.action]} it before anything has written it"
        why = f"On a GPU, {array.space} memory starts with whatever was left there, not with zeros."
        cure = CURES[array.space]
        if count > 1:
            cure += f" The same happens at {several(count - 1, 'other element')} of {array.name}."
        return finding(
            "uninitialized", headline, [(site, note)], [why, cure], array, element, [side]
        )
