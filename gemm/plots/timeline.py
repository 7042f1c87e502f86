"""A program against one clock: a lane for the host, and one for each stream."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from gemm.plots.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    YELLOW,
    Figure,
    house_style,
    subplots,
    tint,
)

Bar = tuple[str, float, float]  # a name, and its start and end in seconds
Lanes = Mapping[str, Sequence[Bar]]

FIXED_COLORS = {
    "Python's launches": tint(INK, 0.7),
    "copies": tint(ORANGE, 0.5),
    "waits": tint(GREY, 0.2),
    "allocations": tint(RED, 0.35),
    "Numba's other calls": tint(GREY, 0.6),
    "your own code": YELLOW,
    "host to device": ORANGE,
    "device to host": RED,
    "device to device": "#8C5A00",
}
KERNEL_COLORS = (BLUE, GREEN, PURPLE, SKY, "#332288", "#999933", "#882255")
OTHERS = "other kernels", "#44606F"
COLUMNS, COLUMN_BARS = 120, 24  # at most and at least, where bars are too many to tell apart
MOST_BARS, CLOSE_UP_BARS, MOST_LANES = 120, 16, 9


def _draw_density(axes: Any, row: int, bars: Sequence[Bar], edges: np.ndarray, colors: Any) -> None:
    """Each column is filled as far as the lane is busy then."""
    top = np.full(len(edges) - 1, row + 0.4)
    times = np.array([bar[1:] for bar in bars])
    names = np.array([colors[bar[0]] for bar in bars])
    for color in dict.fromkeys(names):
        starts, ends = np.sort(times[names == color], axis=0).T
        busy = _time_since(starts, edges) - _time_since(ends, edges)
        bottom, top = top, np.maximum(top - 0.8 * np.diff(busy) / np.diff(edges), row - 0.4)
        axes.stairs(top, edges, baseline=bottom, fill=True, color=color, lw=0)


def _time_since(moments: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """At each edge, the time since each earlier moment, summed."""
    passed = np.searchsorted(moments, edges)
    return passed * edges - np.concatenate([[0], np.cumsum(moments)])[passed]


def _draw(axes: Any, lanes: Lanes, window: tuple[float, float], colors: Any, columns: int) -> None:
    """With no columns, each bar is drawn."""
    scale, unit = (1e6, "µs") if window[1] < 2e-3 else (1e3, "ms") if window[1] < 2 else (1, "s")
    low, high = window[0] * scale, window[1] * scale
    for row, lane in enumerate(lanes.values()):
        bars = [(name, a * scale, b * scale) for name, a, b in _within(lane, window)]
        axes.axhspan(row - 0.4, row + 0.4, color="#F8F8F8", lw=0, zorder=0)
        if columns and bars:
            _draw_density(axes, row, bars, np.linspace(low, high, columns + 1), colors)
        elif bars:
            least = (high - low) / 400  # so that a brief kernel shows, and a gap
            axes.broken_barh(
                [(start, max(end - start - least, least)) for _, start, end in bars],
                (row - 0.4, 0.8),
                facecolors=[colors[name] for name, _, _ in bars],
            )
    axes.set(xlim=(low, high), ylim=(len(lanes) - 0.5, -0.5), xlabel=f"time ({unit})")
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.tick_params(axis="y", length=0)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.spines["left"].set_visible(False)


def _within(bars: Sequence[Bar], window: tuple[float, float]) -> list[Bar]:
    return [bar for bar in bars if max(bar[1], window[0]) < min(bar[2], window[1])]


@house_style
def timeline_lanes(
    host: Sequence[Bar], streams: Lanes, window: tuple[float, float], source: str
) -> Figure:
    """With too many bars to tell apart, it shows how busy each lane is, over a close-up."""
    shown, rest = list(streams)[: MOST_LANES - 1], list(streams)[MOST_LANES - 1 :]
    lanes = {"host": host, **{name: streams[name] for name in shown}}
    if rest:
        lanes[f"{len(rest)} more" if rest[1:] else rest[0]] = [b for n in rest for b in streams[n]]
    work = [bar for lane in streams.values() for bar in _within(lane, window)]
    work.sort(key=lambda bar: bar[1])
    totals = Counter[str]()
    for name, start, end in [*work, *_within(host, window)]:
        totals[name] += end - start  # type: ignore[assignment]
    kernels = [name for name, _ in totals.most_common() if name not in FIXED_COLORS]
    key = {name: color for name, color in FIXED_COLORS.items() if name in totals}
    key |= zip(kernels, KERNEL_COLORS, strict=False)
    colors = dict.fromkeys(kernels, OTHERS[1]) | key
    key |= [OTHERS] if len(kernels) > len(KERNEL_COLORS) else []

    dense = len(work) > MOST_BARS
    panels = 2 if dense else 1
    size = 7.4, panels * (0.85 + 0.33 * len(lanes)) + 0.2 * -(-len(key) // 4)
    figure, axes = subplots("the host and each stream", panels, size=size, squeeze=False)
    _draw(axes[0, 0], lanes, window, colors, dense * min(len(work) // COLUMN_BARS, COLUMNS))
    busy = ". Height shows how busy a lane is" if dense else ""
    axes[0, 0].set_title(f"{source}{busy}", loc="left")
    if dense:
        middle = work[len(work) // 2 :]
        close_up = middle[0][1], max(end for _, _, end in middle[:CLOSE_UP_BARS])
        _draw(axes[1, 0], lanes, close_up, colors, 0)
        axes[1, 0].set_title("A close-up, half-way through", loc="left")
    if key:
        patches = [Patch(color=color) for color in key.values()]
        labels = [f" {name[:26]}" for name in key]  # Matplotlib hides one that starts with _
        figure.legend(patches, labels, loc="outside lower center", ncols=4, handletextpad=0.3)
    return figure
