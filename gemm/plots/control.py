"""From a trace: which threads ran each statement."""

import math
from collections.abc import Iterable

import numpy as np

from gemm._engine.tracer.report import Report
from gemm.plots import traced
from gemm.plots.cells import key, paint, whole
from gemm.plots.style import BLUE, INK, ORANGE, PALE, Figure, house_style, subplots, tint
from gemm.plots.traced import WARP

SKIPPED, MASKED, ACTIVE = range(3)
STEPS_BY_DEFAULT, MOST_STEPS = 24, 64


@house_style
@traced.noting_faults
def active_mask(
    report: Report, warp: int | None = None, steps: Iterable[int] | None = None
) -> Figure:
    """The threads of the watched block, or of one `warp`, that ran each statement, in order.

    `steps`, such as `range(30, 50)`, chooses among the statements run; by default, the first 24.
    """
    traced.require_run(report)
    threads = np.arange(math.prod(report.block))
    who = f"block {traced.spell(report.log.block)}"
    if warp is not None:
        threads = threads[threads // WARP == traced.warp_number(report, warp)]
        who = f"warp {warp} of {who}"
    run = [step for step in report.log.steps if step.active[threads].any()]
    if steps is None:
        steps = range(min(len(run), STEPS_BY_DEFAULT))
    shown = [run[whole("each of steps", number, 0, len(run) - 1)] for number in steps]
    if not 1 <= len(shown) <= MOST_STEPS:
        raise ValueError(f"choose 1 to {MOST_STEPS} steps; {who} ran {len(run)}")

    active = np.array([step.active[threads] for step in shown])
    starts = np.arange(0, len(threads), WARP)
    warp_runs = np.logical_or.reduceat(active, starts, axis=1)[:, np.arange(len(threads)) // WARP]
    codes = np.where(active, ACTIVE, np.where(warp_runs, MASKED, SKIPPED))
    counts = active.sum(axis=1).tolist()
    description = f"threads of {who} active in each step: {counts}"
    figure, axes = subplots(description, size=(8.6, 0.25 * len(shown) + 1.35))
    colors = [PALE, tint(ORANGE, 0.5), BLUE]
    paint(axes, codes, colors, at=(threads[0], 0), name="mask", finest=len(threads) + MOST_STEPS)
    left, right = threads[0] - 0.5, threads[-1] + 0.5
    axes.hlines(np.arange(1, len(shown)) - 0.5, left, right, "white", lw=2)
    axes.vlines(left + starts[1:], -0.5, len(shown) - 0.5, INK, lw=1 if len(starts) < 9 else 0.4)
    axes.set(aspect="auto", frame_on=False, xlim=(left, right), ylim=(len(shown) - 0.5, -0.5))
    axes.set_xticks(threads[:: 2 ** math.ceil(math.log2(max(len(threads) / 8, 1)))])
    axes.set_xlabel(
        "thread number in the block" + (" (dark lines divide the warps)" if len(starts) > 1 else "")
    )

    labels = [f"{step.line.number:>3} {traced.source(step.line, 42)}" for step in shown]
    padded = [label.ljust(max(map(len, labels))) for label in labels]
    axes.set_yticks(range(len(shown)), padded, family="monospace", size=8.5, parse_math=False)
    tally = axes.secondary_yaxis("right")
    tally.set_ticks(range(len(shown)), [str(count) for count in counts], size=8.5)
    tally.set_ylabel("active")
    tally.spines["right"].set_visible(False)
    for side in (axes, tally):
        side.tick_params(length=0)
    total = f"{len(run):,}{' or more' if report.log.steps_cut_short else ''}"
    part = f" ({len(shown)} of {total} steps)" if len(shown) < len(run) else ""
    figure.suptitle(f"What {who} ran, from top to bottom{part}")
    meanings = ("its whole warp skips this", "masked off while its warp runs", "active")
    key(figure, {meanings[code]: colors[code] for code in np.unique(codes)[::-1]})
    return figure
