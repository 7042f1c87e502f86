"""Where one element of a result came from."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from gemm._engine.checks.base import subscript
from gemm._engine.debugger import wording
from gemm._engine.debugger.lineage import Fetch, Filter, Lineage
from gemm._engine.debugger.replay import Replay, cells
from gemm._engine.debugger.tape import Tape, leaves
from gemm._engine.debugger.thumbnails import FETCHED, WANTED, captioned
from gemm._engine.debugger.wording import Index, Reads
from gemm._engine.frontend.source import Site
from gemm._engine.run.lanes import Batch, point
from gemm._engine.tracer import display


class Explanation:
    """What `run.explain` gives.

    value: what the launch left in the element.
    thread, block: who wrote it last, or None if nobody did.
    reads: for each argument that it was made from, the indices, in ascending order.
    lines: the numbers of the lines that it passed through, in ascending order.
    threads: each (block, thread) that had a hand in it.
    first_made: for a NaN or an inf, the number of the line that first made it, or else read it.
    """

    def __init__(self, replay: Replay, tape: Tape, name: str, index: Index) -> None:
        self.array, self.index, self.value = name, index, replay.after(name)[index]
        self.shapes = {array.name: array.shape for array in replay.engine.arrays}
        self._replay, self._launch, self._tape = replay, replay.launch, tape
        self.lineage = lineage = Lineage(replay, tape, name, index)

        self.reads = self._elements(lineage)

        # In the order in which the lines first ran.
        self._contributors: dict[Site, set[int]] = defaultdict(set)
        for part in reversed(lineage.contributions):
            lanes = np.flatnonzero(part.lanes)
            self._contributors[part.event.instruction.site].update(
                _numbers(part.event.batch, lanes)
            )
        self.lines = sorted({site.kernel_line for site in self._contributors})
        self.threads = [
            self._who(n) for n in sorted(set[int]().union(*self._contributors.values()))
        ]
        self.block = self.thread = None
        if lineage.contributions:
            _, event, lanes = lineage.contributions[0]
            self.block, self.thread = self._who(_numbers(event.batch, np.flatnonzero(lanes))[-1])

        self.origins: list[tuple[Site, str]] = []
        if self.thread is not None and np.isnan(self.value):
            self.origins += self._origin(tape, "NaN", np.isnan)
        if self.thread is not None and not np.isfinite(self.value):
            infinite = self._origin(tape, "inf", lambda values: ~np.isfinite(values))
            if infinite and not (self.origins and infinite[0][0] is self.origins[0][0]):
                self.origins += infinite
        self.first_made = self.origins[0][0].kernel_line if self.origins else None

    def _elements(self, lineage: Lineage) -> Reads:
        found: dict[str, set[Index]] = defaultdict(set)
        for fetch in lineage.fetches:
            found[fetch.access.array.name].update(map(tuple, fetch.elements.tolist()))
        return {name: sorted(found[name]) for name in self.shapes if name in found}

    @cached_property
    def reuse(self) -> Lineage:
        """The part of the lineage that went in more than once."""
        repeats = self.lineage.repeats
        return Lineage(self._replay, self._tape, self.array, self.index, repeats=repeats)

    @cached_property
    def reused(self) -> Reads:
        return self._elements(self.reuse)

    @property
    def uneven(self) -> Reads:
        """The elements that went in more than once, where others of their array went in once."""
        return {name: each for name, each in self.reused.items() if each != self.reads[name]}

    def unchanged(self) -> list[tuple[Site, str, Any]]:
        """Each variable that kept its first value in all the threads that had a hand in this."""
        contributions = self.lineage.contributions
        batch = contributions[0].event.batch
        contributors = np.logical_or.reduce(
            [part.lanes for part in contributions if part.event.batch is batch]
        )
        first: dict[str, tuple[Site, Any]] = {}
        changed = set()
        for event in self._tape.events[: contributions[0].time]:
            name, value = event.target, event.result
            if name and event.batch is batch and isinstance(value, np.ndarray | np.generic):
                if len(values := batch.spread(value)[contributors & event.mask]):
                    _, start = first.setdefault(name, (event.instruction.site, values[0]))
                    if (values != start).any():
                        changed.add(name)
        kept = ((name, *first[name]) for name in first if name not in changed)
        return [(site, name.rpartition(":")[2], value) for name, site, value in kept]

    def _who(self, number: int) -> tuple[Index, Index]:
        block, thread = divmod(number, self._launch.threads)
        return self._launch.block_at(block), self._launch.thread_at(thread)

    def _named(self, batch: Batch, lane: Any) -> str:
        block, thread = self._who(_numbers(batch, np.array([lane]))[0])
        return f"thread {point(thread)} of block {point(block)}"

    def _origin(self, tape: Tape, what: str, test: Filter) -> list[tuple[Site, str]]:
        """The earliest operation that such values lead back to."""
        lineage = Lineage(self._replay, tape, self.array, self.index, test)
        if not lineage.contributions:
            return []
        time, event, lanes = lineage.contributions[-1]
        site, lane = event.instruction.site, lanes.argmax()
        for fetch in sorted(lineage.fetches, key=lambda fetch: fetch.time):
            name = fetch.access.array.name
            if name in self._replay.arrays and fetch.time <= time:
                for index in map(tuple, fetch.elements.tolist()):
                    if test(value := self._replay.before(name)[index]):
                        given = f"{subscript(name, index)} was {value} before the launch"
                        return [(fetch.access.site, f"{given}, and is read on")]
        numbers = [leaf for _, leaf in leaves(event.args) if hasattr(leaf, "ndim")]
        at = divmod(int(lane), event.batch.threads)
        operands = " and ".join(wording.number(event.batch.at(leaf, at)) for leaf in numbers[-2:])
        simple = numbers and len(numbers) == len(event.args) and event.instruction.reads
        made = f"The first {what} was made{f' from {operands}' if simple else ''}"
        return [(site, f"{made}, by {self._named(event.batch, lane)}, on")]

    @property
    def sites(self) -> list[Site]:
        """The lines that it passed through, with the one that stored it last."""
        latest_first = (part.event.instruction.site for part in self.lineage.contributions)
        return list(dict.fromkeys(latest_first))[::-1]

    def read_by_the_block(self, name: str) -> set[Index]:
        """The elements of this argument that the writer's block read, whatever for."""
        last, array = self.lineage.contributions[0], self._replay.arrays[name]
        batch, block = last.event.batch, last.lanes.any(axis=1, keepdims=True)
        found = [
            cells(batch, access, item)[batch.spread(access.mask & block), 0]
            for event in self._tape.events
            for access in event.accesses
            if event.batch is batch and access.array is array and access.action == "read"
            for item in range(access.count)
        ]
        places = np.unique(np.concatenate([np.zeros(0, int), *found])) * array.buffer.cell
        return set(map(tuple, array.elements(places).tolist()))

    @property
    def headline(self) -> str:
        return f"{subscript(self.array, self.index)} is {wording.number(self.value)}"

    @property
    def notes(self) -> list[tuple[Site, str]]:
        """What is amiss on the way, each as a line and a sentence that leads up to it."""
        outside = {
            part.event.instruction.site: "A read was out of bounds, and gave 0, on"
            for part in self.lineage.dropped
        }
        unwritten = {
            fetch.access.site: f"{_unwritten(fetch)} was read before any write, on"
            for fetch in self.lineage.unwritten
        }
        return [*self.origins, *outside.items(), *unwritten.items()]

    def _by(self, numbers: set[int]) -> str:
        blocks, threads = (sorted(set(each)) for each in zip(*map(self._who, numbers), strict=True))
        if blocks == [self.block]:
            return wording.threads("thread", threads)
        return f"{wording.threads('thread', threads)} of {wording.threads('block', blocks)}"

    @cached_property
    def _text(self) -> str:
        if self.thread is None or self.block is None:
            return f"{self.headline}, as it was before the launch. No thread wrote it."
        who = f"thread {point(self.thread)} of block {point(self.block)}"
        text = [f"{self.headline}, written by {who}."]
        for site, note in self.notes:
            text += [f"{note} {site.label}:", f"  {site.line.text.strip()}"]
        text.append("It was made from:" if self.reads else "No input element went into it.")
        text += [f"  {wording.elements(name, each)}" for name, each in self.reads.items()]
        text.append("It passed through:")
        width = max(len(site.label) for site in self._contributors)
        for site, numbers in self._contributors.items():
            text.append(f"  {site.label:<{width}}  {site.line.text.strip()}")
            if list(map(self._who, numbers)) != [(self.block, self.thread)]:
                text.append(f"  {'':<{width}}      by {self._by(numbers)}")
        return "\n".join(text)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        colour = display.ERROR if self.notes else "gray"
        marked = [(name, each, FETCHED) for name, each in self.reads.items()]
        pictures = "".join(
            captioned(f"{name}: {' × '.join(map(str, shape))}", shape, each, fill)
            for name, each, fill in [*marked, (self.array, [self.index], WANTED)]
            for shape in [self.shapes[name]]
        )
        return display.framed("", [display.message_as_html(self._text, colour), pictures])


def _numbers(batch: Batch, lanes: np.ndarray) -> list[int]:
    """These lanes' threads, counted through the whole launch."""
    rows, threads = np.divmod(lanes, batch.threads)
    return list((batch.numbers[rows] * batch.threads + threads).tolist())


def _unwritten(fetch: Fetch) -> str:
    access, batch = fetch.access, fetch.event.batch
    if access.count > 1:
        return f"Part of {access.array.name}"
    place = batch.spread(access.offset).ravel()[fetch.lanes[0]] * access.dtype.itemsize
    return subscript(access.array.name, access.array.elements(place).tolist())
