"""What to change in a kernel, and how long it would then take.

A rule looks for a cause of slowness, and gives the launch's counts as they would be after an edit.
The model times those, and only that decides whether the edit is suggested, and in which place.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gemm._engine.frontend.source import Site
from gemm._engine.profiler.model import DRAM, ISSUE, L1, L2, LATENCY, LAUNCH, STARTS, Model
from gemm._engine.profiler.suggestions import (
    atomics,
    divergence,
    instructions,
    memory,
    threads,
    tiles,
)
from gemm._engine.profiler.suggestions.facts import Edit, Facts
from gemm._engine.tracer.log import Line

__all__ = ["WORTHWHILE", "CostlyLine", "Facts", "Suggestion", "busiest_lines", "suggest"]

WORTHWHILE = 0.85  # of the time, at the most, once an edit is made
MOST_LINES = 3

# Of the edits that cure one cause, the easier comes first.
RULES = (
    instructions.build_options,
    instructions.float32,
    instructions.powers,
    instructions.fastmath,
    instructions.divisions,
    instructions.local_arrays,
    memory.constant_tables,
    memory.sums_in_memory,
    memory.padding,
    threads.swapped_axes,
    threads.swapped_remainders,
    threads.block_sizes,
    threads.grid_sizes,
    memory.transposes,
    threads.split_loops,
    memory.layouts,
    memory.sorted_indices,
    memory.remapped_lanes,
    atomics.summed_first,
    atomics.private_copies,
    divergence.sorted_items,
    divergence.packed_lanes,
    divergence.serial_work,
    tiles.shared_tiles,
    tiles.register_tiles,
)


class CostlyLine(NamedTuple):
    """A line of the kernel, and its part in the time."""

    line: Line
    note: str


@dataclass(frozen=True)
class Suggestion:
    """A change to a kernel or its launch, and the estimated time once that alone is made."""

    kind: str  # of the change, in a word or two
    cause: str  # that it cures
    text: str
    seconds: float
    lines: tuple[int, ...]  # their numbers, as a finding gives them
    source: tuple[CostlyLine, ...] = field(repr=False)


def _own(site: Site) -> Site:
    """The user's line that leads to it."""
    return _own(site.caller) if site.caller and site.function.built_in else site


def suggest(model: Model, facts: Facts, worthwhile: float) -> tuple[Suggestion, ...]:
    """The largest gain first. A harder cure for a cause has to gain clearly more than the last."""
    to_beat: dict[str, float] = {}
    kept: dict[str, tuple[float, Edit]] = {}
    for rule in RULES:
        for edit in rule(facts):
            seconds = Model(edit.counts, model.costs).total
            rival = min(to_beat.get(edit.cause, math.inf), kept.get(edit.kind, [math.inf])[0])
            if seconds <= min(worthwhile * model.total, WORTHWHILE * rival):
                to_beat[edit.cause], kept[edit.kind] = seconds, (seconds, edit)
    return tuple(_suggestion(*pair) for pair in sorted(kept.values(), key=lambda pair: pair[0]))


def _suggestion(seconds: float, edit: Edit) -> Suggestion:
    notes: dict[Line, tuple[int, str]] = {}
    for site, note in edit.notes.items():
        notes.setdefault(_own(site).line, (_own(site).kernel_line, note))
    shown = sorted(list(notes)[:MOST_LINES], key=lambda line: line.number)
    numbers = tuple(sorted({notes[line][0] for line in shown}))
    source = tuple(CostlyLine(line, notes[line][1]) for line in shown)
    return Suggestion(edit.kind, edit.cause, edit.text, seconds, numbers, source)


def busiest_lines(model: Model) -> tuple[CostlyLine, ...]:
    if model.limit == LAUNCH or (part := model.busiest_part) == STARTS:
        return ()
    by_line: dict[Line, float] = defaultdict(float)
    for site, cycles in model.by_site[part].items():
        by_line[_own(site).line] += cycles
    busiest = sorted(by_line, key=lambda line: -by_line[line])[:MOST_LINES]
    shares = [(line, by_line[line] / sum(by_line.values())) for line in busiest]
    what = {ISSUE: "instructions", LATENCY: "waiting"} | dict.fromkeys((L1, L2, DRAM), "traffic")
    return tuple(
        CostlyLine(line, f"{share:.0%} of the {what.get(part, part)}")
        for line, share in shares
        if share > shares[0][1] / 4
    )
