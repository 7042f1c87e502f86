"""What every kind of exercise has: a statement, a stub, hints, a solution and a check."""

import math
import os
import textwrap
from collections.abc import Sequence
from typing import Any

from gemm._checker.untouched import is_untouched
from gemm._checker.verdict import Status, Verdict, announce, show

STRICT = "GEMM_STRICT"


def _tidy(text: str) -> str:
    return textwrap.dedent(text).strip()


class Task:
    """`statement`, `hints` and `why` are Markdown; `stub` and `solution` are Python source."""

    def __init__(
        self,
        title: str,
        statement: str = "",
        stub: str = "",
        hints: Sequence[str] = (),
        solution: str = "",
        why: str = "",
        points: float = 1,
    ) -> None:
        if not (isinstance(points, int | float) and 0 <= points < math.inf):
            raise ValueError(f"points must be a number that is not negative, not {points!r}")
        self.points = points
        self.title, self.statement, self.stub = title, _tidy(statement), _tidy(stub)
        compile(self.stub, f"<the stub of {title!r}>", "exec")  # tell the author, not the learner
        self._hints = [_tidy(hint) for hint in ([hints] if isinstance(hints, str) else hints)]
        self._solution, self._why = _tidy(solution), _tidy(why)
        self._hints_shown = 0

    def check(self, answer: Any, *, strict: bool | None = None) -> None:
        """Say that `answer` passes, or raise AssertionError with the reason why not.

        An untouched stub is only reported as not attempted, unless `strict` is true. By default
        `strict` follows the environment variable GEMM_STRICT.
        """
        __tracebackhide__ = True
        if strict is None:
            strict = os.environ.get(STRICT, "").lower() not in ("", "0", "false", "no", "off")
        if not is_untouched(answer, self.stub):
            announce(self._judge(answer))
            return
        stop = "" if self.title.endswith((".", "?", "!")) else "."
        status: Status = "failed" if strict else "not attempted"
        announce(Verdict(status, f"Not attempted yet: {self.title}{stop}"))

    def hint(self, answer: Any = None) -> None:
        """Show the hints so far, and one more. They are the same whatever the `answer`."""
        self._hints_shown += 1
        hints = [
            f"**Hint {number} of {len(self._hints)}.** {hint}"
            for number, hint in enumerate(self._hints[: self._hints_shown], 1)
        ]
        _show_markdown("\n\n".join(hints) or "This exercise has no hints.")

    def solution(self, answer: Any = None) -> None:
        """Show a worked solution. It is the same whatever the `answer`."""
        if self._solution:
            _show_markdown(f"```python\n{self._solution}\n```\n\n{self._why}".strip())
        else:
            _show_markdown("This exercise has no published solution.")

    def _judge(self, answer: Any) -> Verdict:
        raise NotImplementedError

    def _points_for(self, verdict: Verdict) -> float:
        return self.points if verdict.status == "passed" else 0

    def _rehearse(self) -> None:
        """Run the author's own functions, so that a fault in them is raised before any marking."""

    def __repr__(self) -> str:
        return f"<exercise: {self.title}>"

    def _repr_markdown_(self) -> str:
        return f"**{self.title}**\n\n{self.statement}\n\n```python\n{self.stub}\n```"


def _show_markdown(text: str) -> None:
    show(text, {"text/markdown": text})
