"""What the checks share: their interface, and the layout of a finding."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from gemm._engine.frontend.source import Site
from gemm._engine.run.events import Observer
from gemm._engine.run.lanes import Launch
from gemm._engine.run.memory import Array
from gemm._engine.tracer.log import Action
from gemm._engine.tracer.report import Finding, Kind, Side

WIDTH = 96
VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


class Check(Observer):
    def __init__(self, launch: Launch) -> None:
        self.launch = launch

    def findings(self) -> list[Finding]:
        """Called once, after the last batch."""
        raise NotImplementedError

    def side(self, site: Site, action: Action, block: Any, thread: Any, phase: Any) -> Side:
        launch = self.launch
        return Side(site.line, action, launch.thread_at(thread), launch.block_at(block), int(phase))


def subscript(name: str, element: Iterable[object]) -> str:
    return f"{name}[{', '.join(map(str, element))}]"


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _code(site: Site) -> str:
    """The line without its indentation or its comment."""
    text = site.line.text.strip()
    code = text.partition("#")[0]
    return code.rstrip() if code.count('"') % 2 == code.count("'") % 2 == 0 else text


def finding(
    kind: Kind,
    headline: str,
    rows: Sequence[tuple[Site, str]],
    explanation: Sequence[str],
    array: Array | None = None,
    element: Iterable[int] | None = None,
    sides: Sequence[Side] = (),
) -> Finding:
    """A finding: the headline after its kind, a row for each line, then why and the cure."""
    labels, codes = [site.label for site, _ in rows], [_code(site) for site, _ in rows]
    lines = [f"{kind}{headline}"]
    for label, code, (site, note) in zip(labels, codes, rows, strict=True):
        if site.caller:
            note = f"{note} (called from {site.outermost.label})".lstrip()
        start = f"  {label:<{max(map(len, labels))}}  "
        if max(map(len, codes)) > 56 and note:
            lines += [start + code, " " * (len(start) + 4) + note]
        else:
            lines.append(f"{start}{code:<{max(map(len, codes))}}    {note}".rstrip())
    for paragraph in explanation:
        lines += textwrap.wrap(paragraph, WIDTH, break_on_hyphens=False, break_long_words=False)
    return Finding(
        kind,
        tuple(sorted({site.kernel_line for site, _ in rows})),
        "\n".join(lines),
        array.name if array else None,
        None if element is None else tuple(map(int, element)),
        tuple(sides),
    )
