"""`undefined`: a value that nothing gave, once it reaches a store, an index or a branch.

Merely holding one is no fault: a correct reduction shuffles such values about, and discards them.
An unwritten element of a `device_array` is followed likewise, and reported as `uninitialized`.
"""

import operator
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gemm._engine.checks.barriers import BarrierCheck
from gemm._engine.checks.base import Check
from gemm._engine.checks.races import RaceCheck
from gemm._engine.checks.taints import SOUND, Taint, carried, joined, overlaid, within
from gemm._engine.checks.undefined_wording import Origin, Use, describe
from gemm._engine.frontend.program import BasicBlock, Instruction, Program
from gemm._engine.frontend.selections import Selection, selections
from gemm._engine.frontend.source import Site
from gemm._engine.run.events import (
    UNASSIGNED,
    BadIndex,
    Divergence,
    MemoryAccess,
    Shuffle,
    TaintTracker,
)
from gemm._engine.run.lanes import Batch, Lane, Launch, Mask, Value
from gemm._engine.run.memory import Array, Buffer
from gemm._engine.tracer.report import Finding
from gemm.hardware import WARP

# A taint is its origin's number times this, plus a detail: see `Use`.
PER_ORIGIN = 2**40


class UndefinedCheck(Check, TaintTracker):
    def __init__(
        self, launch: Launch, program: Program, barriers: BarrierCheck, races: RaceCheck
    ) -> None:
        super().__init__(launch)
        self._program, self._barriers, self._races = program, barriers, races
        self._origins: list[Origin] = []  # numbered from 1
        self._found: dict[Any, Use] = {}
        self._missed: set[Buffer] = set()  # a write to these was dropped

    def start(self, batch: Batch) -> None:
        super().start(batch)
        self._taints: dict[str, Taint] = {}  # by variable
        self._splits: dict[Site, Divergence] = {}
        self._loaded: Taint = None  # by the running instruction
        self._shuffle: Shuffle | None = None

    # Where undefined values come from

    def _taint(self, origin: Origin, lanes: Mask, detail: Value) -> Taint:
        if not lanes.any():
            return None
        return np.where(lanes, np.int64(self._number(origin)) + detail, SOUND)

    def _number(self, origin: Origin) -> int:
        if origin not in self._origins:
            self._origins.append(origin)
        return (self._origins.index(origin) + 1) * PER_ORIGIN

    def bad_index(self, fault: BadIndex) -> None:
        if fault.action != "read":
            self._missed.add(fault.array.buffer)

    def access(self, access: MemoryAccess) -> None:
        if not (flags := access.array.buffer.unwritten) or access.action == "write":
            return
        origin, items = Origin(access.site, "unwritten", array=access.array), []
        for item in range(access.count):
            offset = access.offset + item
            lanes = access.mask & (flags.load(self.batch, access.dtype, offset) != 0)
            if access.valid is not None:
                lanes = lanes & (item < access.valid)
            items.append(self._taint(origin, lanes, offset * access.dtype.itemsize))
        if (taint := joined([*items, self._loaded])) is not None:
            self._loaded = tuple(items) if access.count > 1 and self._loaded is None else taint

    def shuffled(self, shuffle: Shuffle) -> None:
        self._shuffle = shuffle

    def _received(self, shuffle: Shuffle, site: Site, sent: Taint) -> Taint:
        batch, lanes = self.batch, shuffle.unanswered & ~self.batch.diverged[:, None]
        detail = batch.thread * WARP + shuffle.lane
        found = [self._taint(Origin(site, "absent"), lanes, detail)]
        if shuffle.split:
            self._splits[site] = shuffle.split
            found.append(self._taint(Origin(site, "named"), lanes & shuffle.split.present, detail))
        if sent is not None:
            found.append(np.take_along_axis(batch.spread(sent), shuffle.thread, 1))
        return joined(found)

    def _read(self, name: Any, site: Site, mask: Mask) -> Taint:
        """The taint of an argument, in the active lanes."""

        def with_origin(taint: Taint) -> Taint:
            if taint is None or isinstance(taint, tuple):
                return taint and tuple(map(with_origin, taint))
            origin = Origin(site, "unassigned", name.rpartition(":")[2])
            return joined([taint, self._taint(origin, taint == UNASSIGNED, self.batch.thread)])

        return with_origin(within(mask, self._taints.get(name))) if type(name) is str else None

    # How they travel

    def _set(self, name: str, mask: Mask, taint: Taint) -> None:
        if (taint := overlaid(mask, taint, self._taints.pop(name, None))) is not None:
            self._taints[name] = taint

    def ran(self, instruction: Instruction, args: Sequence[Any], result: Any, mask: Mask) -> None:
        if not self._taints and self._loaded is None and not self._shuffle:
            return
        key, site, target = instruction.operation.key, instruction.site, instruction.target
        if key == "move" and target in instruction.reads:  # a conversion, where paths join
            return
        given = tuple(self._read(arg, site, mask) for arg in instruction.args)
        taint, self._loaded = self._loaded, None
        if instruction.loads or instruction.stores:
            self._use(site, "index", joined(given[:2]))
            self._use(site, "store", joined(given[2:]))
            if instruction.stores and key != "cuda.atomic.exch":
                self._use(site, "store", joined([taint]))
                taint = None
        elif self._shuffle and self._shuffle.name == key:
            self._use(site, "lane", joined(given[::2]))
            taint = self._received(self._shuffle, site, given[1])
        else:
            self._shuffle = None
            if joined(given) is not None:
                taint = self._computed(instruction, tuple(args), given, result)
        for name in instruction.frees:
            self._set(name, mask, None)
        if target:
            self._set(target, mask, taint)

    def _computed(
        self, instruction: Instruction, args: tuple[Any, ...], given: tuple[Taint, ...], result: Any
    ) -> Taint:
        key = instruction.operation.key
        if key == "move":
            return given[0]
        if key == "getitem" and given[1] is not None:
            return self._use(instruction.site, "index", joined(given[1:]))
        if isinstance(key, str) and key.startswith("cuda.") and not instruction.pure:
            return self._use(instruction.site, "vote", joined(given))
        if key == "cuda.selp":
            return joined([given[0], overlaid(args[0] != 0, given[1], given[2])])
        if any(isinstance(value, tuple) for value in (*args, result)):
            return carried(args, given, result)
        taint = joined(given)
        if key in (operator.mul, operator.and_) and result.dtype.kind in "biu":
            for value, own in zip(args, given, strict=True):  # a sound zero discards the other
                taint = within((value != 0) | (own is not None and own != 0), taint)
        return taint

    @cached_property
    def _selections(self) -> dict[BasicBlock, Selection]:
        return selections(self._program)

    def entering(self, block: BasicBlock, mask: Mask) -> None:
        for join, names, test in self._selections.values() if self._taints else ():
            if join is block and (here := within(mask, self._taints.get(test))) is not None:
                self._set(test, mask, None)
                for name in names:
                    self._set(name, here != 0, here)

    def leaving(self, block: BasicBlock, mask: Mask) -> None:
        for name in block.unassigned:
            self._set(name, mask, np.int64(UNASSIGNED))
        if type(block.test) is not str or block.test not in self._taints or not block.tested_at:
            return
        if (taint := joined([self._read(block.test, block.tested_at, mask)])) is None:
            return
        self._set(block.test, mask, None)
        if block not in self._selections:
            return self._use(block.tested_at, "branch", taint)
        for origin, lanes in self._by_origin(taint):  # what it chooses may yet be discarded
            steered = np.int64(self.steered(block.tested_at, self._number(origin)))
            self._set(self._selections[block].test, lanes, steered + taint % PER_ORIGIN)

    def steered(self, branch: Site, taint: int) -> int:
        origin = self._origins[taint // PER_ORIGIN - 1]
        return self._number(origin._replace(branch=origin.branch or branch)) + taint % PER_ORIGIN

    # For a thread that runs alone

    def taints(self, lane: Lane, names: Iterable[str]) -> dict[str, Any]:
        def own(taint: Taint) -> Any:
            if isinstance(taint, tuple):
                items = tuple(map(own, taint))
                return items[0] if {*items} in ({0}, {UNASSIGNED}) else items
            number = 0 if taint is None else self.batch.at(taint, lane)
            known = number > 0 and self._is_reported(self._origins[number // PER_ORIGIN - 1], lane)
            return 0 if known else number

        return {name: own(self._taints[name]) for name in self._taints.keys() & names}

    def set_taint(self, name: str, mask: Mask, taint: Any) -> None:
        def in_lanes(own: Any) -> Taint:
            if isinstance(own, tuple):
                return tuple(map(in_lanes, own))
            return np.int64(own) if own else None

        if taint or name in self._taints:
            self._set(name, mask, in_lanes(taint))

    def origin(self, site: Site, read: Array | str, lane: Lane) -> int:
        if isinstance(read, Array):
            origin, detail = Origin(site, "unwritten", array=read), 0
        else:
            origin, detail = Origin(site, "unassigned", read.rpartition(":")[2]), lane[1]
        return 0 if self._is_reported(origin, lane) else self._number(origin) + detail

    def _is_reported(self, origin: Origin, lane: Lane) -> bool:
        use = self._found.get((origin.site.place, origin.name, origin.array))
        return bool(use and use.block <= self.batch.numbers[lane[0]])

    # Where they do harm

    def _by_origin(self, taint: Value) -> list[tuple[Origin, Mask]]:
        numbers = taint // PER_ORIGIN
        return [(self._origins[n - 1], numbers == n) for n in np.unique(numbers[numbers > 0])]

    def _use(self, site: Site, how: str, taint: Value | None) -> None:
        batch = self.batch
        for origin, lanes in self._by_origin(taint) if taint is not None else ():
            if origin.cause == "named":
                split = self._splits[origin.site]
                blocks = lanes.any(axis=1, keepdims=True)
                self._barriers.split(split._replace(absent=split.absent & blocks))
                continue
            lane = batch.first_lane(lanes)
            block, phase = int(batch.numbers[lane[0]]), batch.at(batch.phase, lane)
            key = origin.site.place, origin.name, origin.array
            if key not in self._found or block < self._found[key].block:
                side = self.side(origin.site, "read", block, lane[1], phase)
                detail = batch.at(taint, lane) % PER_ORIGIN
                self._found[key] = Use(origin, detail, site, how, side, block)

    def findings(self) -> list[Finding]:
        uses = list(self._found.values())
        if any(use.origin.array for use in uses):  # the write may have come late, or gone astray
            excused = self._missed | self._races.raced_on()
            uses = [u for u in uses if not u.origin.array or u.origin.array.buffer not in excused]
        return sorted((describe(use, self.launch) for use in uses), key=lambda one: one.lines)
