"""Rules that share the work out differently among threads and blocks."""

import ast
import math
from collections.abc import Iterator
from itertools import takewhile

from gemm._engine.profiler.compiler.graph import BY_THREAD, Loop, Node, nest
from gemm._engine.profiler.suggestions.facts import (
    BLOCK_SUM,
    USUAL_THREADS,
    WARP_SUM,
    WASTEFUL,
    Edit,
    Facts,
    arrays,
    element,
    is_generator,
    listed,
    sources_of,
    written_as,
)
from gemm._engine.profiler.suggestions.strides import restrided, three, waste
from gemm.hardware import KIB, WARP, ceil_div

LONG_LOOP = 16  # iterations
STAYS_IN_L1 = 64 * KIB


def swapped_axes(facts: Facts) -> Iterator[Edit]:
    keys = [k for k in facts.keys("global") + facts.keys("shared") if not facts.is_gathered(k)]
    wasteful = [key for key in facts.wasteful("global") + facts.wasteful("shared") if key in keys]
    for axis in (1, 2) if wasteful else ():
        if facts.block[axis] == three(facts.launch.grid)[axis] == 1:
            continue
        order = (1, 0, 2) if axis == 1 else (2, 1, 0)
        strides = {key: three([facts.strides(key).axes[i] for i in order]) for key in keys}
        counts = restrided(facts.counts, strides, facts.block, facts.counts)
        before, after = (
            sum(each.requests[key].wavefronts + each.requests[key].sectors for key in keys)
            for each in (facts.counts, counts)
        )
        if after > 0.6 * before:  # the waste would only move
            continue
        names = f"`threadIdx.x` and `threadIdx.{'xyz'[axis]}`"
        for site in (node.site for node in facts.nodes if node.kind == "grid"):
            for target in written_as(site, lambda syntax: isinstance(syntax, ast.Tuple))[:1]:
                parts = list(map(ast.unparse, vars(target)["elts"]))
                names = f"{listed(parts[: axis + 1 : axis])} on {site.label}"
        stride = facts.strides(wasteful[0]).axes[0]
        text = (
            f"Neighbouring threads are {stride:,} elements apart in {element(wasteful[0])}. Let x, "
            f"along which a warp lies, pick the other index: swap {names}, and swap the grid's "
            "sizes to match (chapter 05)."
        )
        cause = "uncoalesced" if wasteful[0][1].space == "global" else "bank conflicts"
        cured = [key for key in wasteful if waste(counts.requests[key]) <= WASTEFUL] or wasteful
        yield Edit("swap axes", cause, text, facts.waste_notes(cured), counts)


def swapped_remainders(facts: Facts) -> Iterator[Edit]:
    """The same, for a row and a column that `%` and `//` take from one number."""
    keys = [key for key in facts.keys("global") if not facts.is_gathered(key)]
    used = {
        key: {n.kind: n for n in sources_of(node.inputs[0] for node in facts.accesses[key])}
        for key in keys
    }
    both = [key for key in keys if {"mod", "floordiv"} <= used[key].keys()]
    wasteful = [key for key in facts.strided() if key in both]
    streams = any(
        used[key].keys().isdisjoint(("mod", "floordiv")) and facts.strides(key).axes[0]
        for key in keys
    )
    if not wasteful or len(wasteful) < len(both) or streams:
        return
    strides = {key: (int("floordiv" in used[key]), 0, 0) for key in keys}
    text = (
        f"Neighbouring threads are {facts.strides(wasteful[0]).axes[0]:,} elements apart in "
        f"{element(wasteful[0])}. Swap the `%` and the `//` on "
        f"{used[wasteful[0]]['mod'].site.label}, so that the remainder gives the last index "
        "(chapter 05)."
    )
    counts = restrided(facts.counts, strides, (WARP,), facts.counts)
    yield Edit("swap axes", "uncoalesced", text, facts.waste_notes(wasteful), counts)


def block_sizes(facts: Facts) -> Iterator[Edit]:
    counts, kinds = facts.counts, " ".join(facts.kinds)
    by_position = "grid" in facts.kinds or ("blockDim" in kinds and "blockIdx" in kinds)
    by_block = any(
        "blockDim" in node.kind
        for loop in facts.inside.keys() - set(facts.grid_stride_loops)
        for node in sources_of(filter(None, loop.exits))
    )
    if facts.cooperates or by_block or not (by_position or counts.threads == 1):
        return
    flat = facts.block[1:] == three(facts.launch.grid)[1:] == (1, 1)
    keys = [key for key in facts.keys("global") if not facts.is_gathered(key)]
    for block in [(USUAL_THREADS,), (64,)] if flat else [(WARP, USUAL_THREADS // WARP)]:
        threads = math.prod(block)
        blocks = ceil_div(counts.blocks * counts.threads, threads)
        if three(block) == facts.block or (threads < counts.threads and blocks > facts.full_card):
            continue
        if threads > counts.blocks * counts.threads:
            continue
        why = "Small blocks take longer to start than to run, and cannot fill an SM"
        if counts.threads % WARP:
            why = f"A block of {counts.threads} leaves lanes of its warp of {WARP} idle"
        elif threads < counts.threads:
            why = f"There are {facts.card.multiprocessors} SMs, and a block runs on only one"
        elif threads == counts.threads:
            why = f"A warp covers only {facts.block[0]} neighbours along x"
        shape = block[0] if flat else block
        text = f"{why}. Launch blocks of {shape} threads, with a grid to match"
        text += "" if by_position else ", and index by `cuda.grid`"
        new = counts.repeated({}, blocks, threads)
        new = restrided(new, {key: facts.strides(key).axes for key in keys}, block, counts)
        yield Edit("block size", "launch sizes", f"{text} (chapter 03).", {}, new)


def _per_element(facts: Facts) -> list[Node]:
    """What a block would repeat if it took more elements. Nothing, if it would repeat it all."""
    if loops := facts.grid_stride_loops:
        return [node for loop in loops for node in facts.inside[loop]]
    placed: set[Node] = set()  # they depend on where the block is
    for node in sorted(facts.nodes, key=lambda node: node.number):
        inputs = node.inputs[: 1 + (node.kind != "read")] if node.access else node.inputs
        given = [*inputs, *(source for source, _ in node.sources)]
        if node.kind == "grid" or "blockIdx" in node.kind or not placed.isdisjoint(given):
            placed.add(node)
    stores = [n for n in placed if n.access and n.kind != "read"]
    staged = any(facts.counts.space(node) == "shared" for node in stores)
    outputs = [n for n in stores if facts.counts.space(n) == "global"]
    spread = any(n.inputs[0] in placed and n.inputs[0].varies & BY_THREAD for n in outputs)
    if "barrier" not in facts.kinds or (staged and spread):
        return []
    return [node for node in placed if spread or node not in outputs]


def grid_sizes(facts: Facts) -> Iterator[Edit]:
    counts, loops = facts.counts, facts.grid_stride_loops
    if not (repeated := _per_element(facts)):
        return
    fill = max(facts.full_card * USUAL_THREADS // counts.threads, 1)
    notes = {facts.site_of(loop): "" for loop in loops}
    if counts.blocks > 2 * fill:
        new = counts.repeated(dict.fromkeys(repeated, counts.blocks / fill), fill)
        once = [node for node in facts.nodes if node.access and node not in set(repeated)]
        text = (
            "Each block does too little to pay for its start and its end. Launch fewer blocks, "
            f"about {fill:,}, and let {'the' if loops else 'a'} grid-stride loop give each thread "
            "more elements (chapter 13)."
        )
        yield Edit("fewer blocks", "launch sizes", text, facts.sites(once) or notes, new)
    elif loops:
        nests = (takewhile(loops.__contains__, nest(loop)) for loop in loops)
        passes = max(math.prod(map(facts.schedule.passes, each)) for each in nests)
        if (blocks := min(fill, round(counts.blocks * passes))) > counts.blocks:
            new = counts.repeated(dict.fromkeys(repeated, counts.blocks / blocks), blocks)
            text = (
                f"The launch has {counts.blocks * counts.threads:,} threads, and the card has room "
                f"for {fill * counts.threads:,}. Launch more blocks, about {blocks:,}: the loop "
                "already strides by the grid (chapter 03)."
            )
            yield Edit("more blocks", "launch sizes", text, notes, new)


def _splittable(facts: Facts) -> list[Loop]:
    """The outermost long loops that go through global memory in no order that matters."""
    found: list[Loop] = []
    for loop in sorted(facts.inside, key=lambda loop: loop.entry.number):
        inside = facts.inside[loop]
        moving = [n for n in inside if n.access and n.inputs[0].varies & loop.bit]
        within = any(inside[0] in facts.inside[outer] for outer in found)
        together = any(n.kind in ("shuffle", "barrier") or n.price.tensor for n in inside)
        draws = any(map(is_generator, inside))
        if facts.schedule.passes(loop) >= LONG_LOOP and facts.keys("global", moving):
            shared_out = within or together or loop in facts.grid_stride_loops
            if not (shared_out or draws) and facts.is_reduction(loop):
                found.append(loop)
    return found


def _shortened(facts: Facts, loops: list[Loop], threads: int) -> dict[Node, float]:
    """The share of its runs that each node keeps, if so many threads take each loop."""
    counts, times = facts.counts, dict[Node, float]()
    for loop in loops:
        top = counts.sample.walk.visits[loop.entry.number + 1]
        longest = facts.schedule.passes(loop)
        average = longest * counts.lanes(top) / max(counts.lanes(loop.entry), 1)
        share = math.ceil(average / threads) / longest
        times |= {node: share for node in facts.inside[loop] if node not in facts.needless}
    return times


def split_loops(facts: Facts) -> Iterator[Edit]:
    """Several threads take a loop: neighbouring lanes, or threads of different blocks."""
    loops = _splittable(facts)
    inside = [node for loop in loops for node in facts.inside[loop]]
    keys = facts.keys("global", (node for node in inside if node not in facts.needless))
    if not (keys := [key for key in keys if facts.strides(key).loop]):
        return
    counts = facts.counts.kept_in_registers(facts.needless)
    threads, longest = counts.blocks * counts.threads, max(loops, key=facts.schedule.passes)
    passes = facts.schedule.passes(longest)
    notes = {facts.site_of(longest): ""} | facts.waste_notes(keys[:2])
    cause = "uncoalesced" if set(keys) & set(facts.wasteful("global")) else "too few threads"
    alone = f"Each of {threads:,} threads" if threads > 1 else "One thread"
    alone += f" goes through {passes:,.0f} iterations alone."

    for lanes in (WARP, USUAL_THREADS, 1):
        blocks = ceil_div(threads * lanes, USUAL_THREADS) if lanes > 1 else counts.blocks
        parts = 1
        # A second loop would have to wait for the other blocks' sums.
        if len(loops) == 1 and (lanes == 1 or blocks < facts.card.multiprocessors / 2):
            parts = max(min(facts.full_card // blocks, int(passes / lanes / 8)), 1)
        if (lanes > 1 and (facts.cooperates or lanes > 2 * passes)) or lanes * parts == 1:
            continue
        times = _shortened(facts, loops, lanes * parts)
        if lanes > 1:
            new = counts.repeated(times, blocks * parts, USUAL_THREADS)
            strides = {key: (0, 0, 0) for key in facts.keys("global") if not facts.is_gathered(key)}
            strides |= {key: (facts.strides(key).loop, 0, 0) for key in keys}
            cached = {key: by for key, by in strides.items() if key[1].buffer.size < STAYS_IN_L1}
            new = restrided(restrided(new, strides, (WARP,), None), cached, (WARP,), counts)
            new = new.with_overhead(*(WARP_SUM if lanes == WARP else BLOCK_SUM))
            team = "a warp" if lanes == WARP else "a block"
            cure = (
                f"Give each such loop to {team if parts == 1 else f'about {parts:,} blocks'}: let "
                f"neighbouring threads take neighbouring elements of {arrays(keys)}"
            )
        else:
            new = counts.repeated(times, blocks * parts)
            cure = (
                f"Give each such loop to several threads: cut it into about {parts:,} parts, in "
                "different blocks"
            )
        if any(map(facts.running_values, loops)) or facts.sum_in_a_variable(inside):
            how = "at the end" if parts == 1 else "with atomics or a second launch"
            cure += f", and combine their results {how}"
        text = f"{alone} {cure} (chapter 13).{facts.sum_in_a_variable(inside)}"
        yield Edit("split rows", cause, text, notes, new)
