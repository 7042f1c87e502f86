"""A progress bar that appears only in long runs, and never in output that nbval compares."""

import html
import sys
import time
from typing import Any, Self

REFRESH_SECONDS = 0.2


class Progress:
    """`with Progress(total, "tracing") as progress: ... progress.update(done_since_last_call)`.

    Nothing shows for the first `delay` seconds, nor when the output is a file or a pipe, and
    nothing is left behind.
    """

    def __init__(self, total: float, label: str, delay: float = 2.0) -> None:
        self.total, self.label, self.done = total, label, 0.0
        self._next_refresh = time.monotonic() + delay
        self._bar: _TerminalBar | _NotebookBar | None = None

    def update(self, amount: float = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if now < self._next_refresh:
            return
        self._next_refresh = now + REFRESH_SECONDS
        self._bar = self._bar or _open_bar(self.label)
        if self._bar:
            self._bar.show(min(self.done / self.total, 1.0) if self.total else 1.0)
        else:
            self._next_refresh = float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.close()


class _TerminalBar:
    def __init__(self, label: str) -> None:
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}|"
        self._tqdm = tqdm(total=1.0, desc=label, leave=False, bar_format=layout)

    def show(self, fraction: float) -> None:
        self._tqdm.n = fraction
        self._tqdm.refresh()

    def close(self) -> None:
        self._tqdm.close()


class _NotebookBar:
    """An updatable output of the running cell, emptied at the end."""

    def __init__(self, label: str) -> None:
        from IPython.display import DisplayHandle

        self._label, self._handle = html.escape(label), DisplayHandle()
        self._handle.display({}, raw=True)

    def show(self, fraction: float) -> None:
        bar = f'{self._label} <progress value="{fraction:.3f}"></progress> {fraction:.0%}'
        self._handle.update({"text/html": bar}, raw=True)

    def close(self) -> None:
        self._handle.update({}, raw=True)


def someone_watches_the_notebook() -> bool:
    """Whether a person runs this cell. nbval, nbconvert and nbgrader all forbid `input()`."""
    ipython: Any = sys.modules.get("IPython")
    kernel = getattr(ipython and ipython.get_ipython(), "kernel", None)
    return bool(getattr(kernel, "_allow_stdin", False))


def _open_bar(label: str) -> _TerminalBar | _NotebookBar | None:
    if someone_watches_the_notebook():
        return _NotebookBar(label)
    if sys.stderr is not None and sys.stderr.isatty():
        return _TerminalBar(label)
    return None
