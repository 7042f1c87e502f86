"""What the rules ask about a kernel, and the form of their answers."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from gemm._engine.frontend.source import Function, Site
from gemm._engine.profiler.compiler.forwarding import needless_accesses
from gemm._engine.profiler.compiler.graph import BY_THREAD, Loop, Node, ancestors, nest
from gemm._engine.profiler.counts import LaunchWork, key_of
from gemm._engine.profiler.suggestions.strides import strides_of, three, waste
from gemm._engine.profiler.traffic import Key
from gemm._engine.tracer.report import Finding
from gemm.hardware import SECTOR_BYTES, WARP

WASTEFUL = 1.9  # times the sectors or the wavefronts that would do
IDLING = 0.75  # of the lanes that were at work before a branch
USUAL_THREADS = 256  # in a block
# What combining their values costs each warp: instructions, wavefronts, and cycles of waiting.
WARP_SUM, BLOCK_SUM = (10, 5, 150), (30, 8, 400)


class Edit(NamedTuple):
    kind: str
    cause: str
    text: str
    notes: Mapping[Site, str]  # the lines that it is about, the most costly first
    counts: LaunchWork  # once it is made


def listed(names: Iterable[str]) -> str:
    """As in "`a`, `b` and `c`"."""
    *others, last = [f"`{name}`" for name in dict.fromkeys(names)]
    return f"{', '.join(others)} and {last}" if others else last


def arrays(keys: Iterable[Key]) -> str:
    return listed(sorted(array.name for _, array, _ in keys))


def written_as(site: Site, wanted: Callable[[ast.AST], bool]) -> list[ast.AST]:
    """The pieces of syntax of this kind that start on a line, the outermost first."""
    nodes = ast.walk(site.function.tree)
    return [n for n in nodes if getattr(n, "lineno", 0) == site.number and wanted(n)]


def element(key: Key) -> str:
    """An access as the kernel spells it, such as `a[row, col]`."""
    site, array, action = key

    def is_it(node: ast.AST) -> bool:
        return isinstance(node, ast.Subscript) and ast.unparse(node.value) == array.name

    found = written_as(site, is_it)
    found.sort(key=lambda node: isinstance(vars(node)["ctx"], ast.Load) != (action == "read"))
    return f"`{site.function.text(found[0]) if found else array.name}`"


def sources_of(nodes: Iterable[Node]) -> set[Node]:
    """What their values are worked out from, as far back as the loads."""
    return ancestors(nodes, past_accesses=False)


def is_generator(node: Node) -> bool:
    """Whether it accesses a state of `numba.cuda.random`, which no edit of the kernel changes."""
    return bool(node.access and node.access.array.name.endswith((".s0", ".s1")))


def is_indexing(node: Node) -> bool:
    """Whether it only works out an index or runs a loop, which a fixed, short loop would spare."""
    return node.kind in ("loop", "branch") or node.price.integer == sum(node.price) > 0


class Facts:
    def __init__(self, counts: LaunchWork, function: Function, findings: Sequence[Finding]) -> None:
        self.counts, self.function, self.findings = counts, function, findings
        self.schedule, self.card, self.launch = counts.schedule, counts.card, counts.sample.launch
        self.block = three(self.launch.block)
        self.nodes = [node for node in self.schedule.places if self.schedule.runs(node)]
        self.kinds = {node.kind for node in self.nodes}
        self.accesses: dict[Key, list[Node]] = defaultdict(list)
        self.inside: dict[Loop, list[Node]] = defaultdict(list)  # inner loops' nodes too
        for node in self.nodes:
            if node.access and key_of(node) in counts.requests:
                self.accesses[key_of(node)].append(node)
            for loop in nest(self.schedule.places[node].loop):
                self.inside[loop].append(node)
        self.written = {array for _, array, action in counts.requests if action != "read"}
        # Its threads work together, so the blocks' shape is part of the method.
        self.cooperates = bool(self.kinds & {"barrier", "shuffle", "mma"} or self.keys("shared"))
        # Enough blocks of the usual size to fill the card.
        self.full_card = self.card.multiprocessors * self.card.sm.warps * WARP // USUAL_THREADS
        self.strides = cache(partial(strides_of, counts.sample))

    def keys(self, space: str, among: Iterable[Node] | None = None) -> list[Key]:
        """The accesses to one kind of memory, the busiest first."""
        keys = self.accesses if among is None else [key_of(n) for n in among if n.access]
        found = [key for key in dict.fromkeys(keys) if key[1].space == space]
        found = [key for key in found if key in self.accesses]
        return sorted(found, key=lambda key: -self.counts.requests[key].wavefronts)

    def wasteful(self, space: str) -> list[Key]:
        """Those that are not coalesced, or that have bank conflicts."""
        return [key for key in self.keys(space) if waste(self.counts.requests[key]) > WASTEFUL]

    def strided(self) -> list[Key]:
        """Those that are not coalesced by their pattern, and not by chance."""
        return [key for key in self.wasteful("global") if not self.is_gathered(key)]

    def is_gathered(self, key: Key) -> bool:
        """Whether its index comes from data."""
        addresses = [node.inputs[0] for node in self.accesses[key]]
        return any(node.kind == "read" for node in sources_of(addresses))

    def waste_notes(self, keys: Iterable[Key]) -> dict[Site, str]:
        notes: dict[Site, str] = {}
        for key in keys:
            (site, array, _), asked = key, self.counts.requests[key]
            note = f"{waste(asked):.0f}-way bank conflicts in `{array.name}`"
            if array.space == "global":
                has, needs = asked.sectors / asked.count, asked.bytes / SECTOR_BYTES / asked.count
                note = f"`{array.name}`: {has:.0f} sectors a request, "
                note += f"where {max(needs, 1):.0f} would do"
            notes.setdefault(site, note if waste(asked) > WASTEFUL else "")
        return notes

    def sites(self, nodes: Iterable[Node]) -> dict[Site, str]:
        """Their lines, the most costly first."""
        costs: dict[Site, float] = defaultdict(float)
        for node in nodes:
            costs[node.site] += self.schedule.runs(node) * sum(node.price)
        costly = [site for site in costs if costs[site] >= max(costs.values()) / 10]
        return dict.fromkeys(sorted(costly, key=lambda site: -costs[site]), "")

    def site_of(self, loop: Loop) -> Site:
        own = [n for n in self.inside[loop] if self.schedule.places[n].loop is loop]
        return next((n for n in own if n.kind == "loop"), (own or self.inside[loop])[0]).site

    @cached_property
    def grid_stride_loops(self) -> list[Loop]:
        """Those that take longer steps in a larger grid."""
        return [
            loop
            for loop in self.inside
            for control in [sources_of(test for test in loop.exits if test)]
            if any(node.kind == "gridsize" or "gridDim" in node.kind for node in control)
            if not any(n.kind == "carried" and n not in loop.carried.values() for n in control)
        ]

    @cached_property
    def needless(self) -> dict[Node, float]:
        """The accesses that summing in a variable would spare, and the share that remains."""
        return needless_accesses(self.schedule, overlapping=False)

    def sum_in_a_variable(self, nodes: Iterable[Node]) -> str:
        """A sentence to add to an edit that depends on it, if these nodes sum in memory."""
        stores = [node for node in nodes if node.kind == "write" and node in self.needless]
        return f" Sum in a variable, and not in {element(key_of(stores[0]))}." if stores else ""

    @cached_property
    def guarded(self) -> dict[Node, list[Node]]:
        """The nodes that run with idle lanes, by the branch at which those lanes left."""
        counts, nodes = self.counts, defaultdict(list)
        found: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            nodes[self.schedule.places[node]].append(node)
        branches: list[tuple[Node, float]] = []  # each with the lanes that came to it
        for visit in counts.sample.walk.visits:
            lanes, loop = counts.lanes(visit), visit.loop
            if lanes and visit.block.instructions:
                branches = [(branch, came) for branch, came in branches if lanes < IDLING * came]
            if branches and nodes[visit]:
                found[branches[0][0]] += nodes[visit]
            for branch in visit.effects:
                if branch.kind == "branch" and branch.inputs[0].varies & BY_THREAD:
                    ends = loop and branch.inputs[0] in loop.exits
                    branches.append((branch, counts.lanes(loop.entry) if loop and ends else lanes))
        return found

    def running_values(self, loop: Loop) -> set[Node]:
        """What one iteration hands to the next, but for its counters."""
        carried = {node for path, node in loop.carried.items() if _is_value(path)}
        return (carried & self.schedule.places.keys()) - sources_of(filter(None, loop.exits))

    def is_reduction(self, loop: Loop) -> bool:
        """Whether its iterations could be made in any order, and their results combined."""
        inside = set(self.inside[loop])
        if len(loop.exits) != 1:
            return False
        moving = [node for node in inside if node.access and node.inputs[0].varies & loop.bit]
        stores = [node.access for node in moving if node.access and node.kind == "write"]
        for load in (n.access for n in inside if n.access and n.kind == "read"):
            if any(s.array is load.array and s.offset != load.offset for s in stores):
                return False
        running = self.running_values(loop)
        steps = {"add", "sub", "fma", "sum", "choice", "carried", "branch", "lt", "le", "gt", "ge"}
        extremes = {"max", "min", "fmax", "fmin"}
        rescales = any(n.kind in extremes and running.intersection(n.inputs) for n in inside)
        for node in sorted(inside, key=lambda node: node.number):
            if node.kind == "carried" or running.isdisjoint(node.parents):
                continue
            multiplied = node.kind == "fma" and node.operands[-1] not in running
            if node.access or not (rescales or (node.kind in steps | extremes and not multiplied)):
                return False
            running.add(node)
        return True


def _is_value(path: tuple[object, ...]) -> bool:
    """Whether a loop carries a variable or a local element there, and not a memory's state."""
    return isinstance(path[0], str) or (isinstance(path[0], tuple) and len(path[0]) == 2)
