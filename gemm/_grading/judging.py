"""The judge's process: it reads notebooks and checks kernels, and can be stopped at either."""

import contextlib
import gc
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gemm._checker.task import Task
from gemm._checker.verdict import Status, Verdict
from gemm._grading import catalogue
from gemm._grading.answers import plan_for
from gemm._grading.kernel_import import KernelImporter, NotOwnWork
from gemm._grading.reading import cells_of, read
from gemm._grading.sandbox.channel import Channel

MOST_CHARACTERS = 4000  # of a verdict, which may quote whatever an answer returned


class Mark(NamedTuple):
    status: Status
    text: str
    points: float = 0
    tflops: float | None = None  # estimated, for `card`
    card: str = ""


def mark_for(task: Task, verdict: Verdict, with_speed: bool = False) -> Mark:
    mark = Mark(verdict.status, str(verdict)[:MOST_CHARACTERS], task._points_for(verdict))
    speed = verdict.speed if with_speed and verdict.status == "passed" else None
    return mark._replace(tflops=speed.tflops, card=speed.card) if speed else mark


class Judge:
    def __init__(self, exercises: Sequence[str]) -> None:
        self._entries = {entry.label: entry for entry in catalogue.chosen(exercises)}

    def plan(self, file: str) -> Any:
        """What to run of a file, or else why it cannot be read."""
        try:
            with warnings.catch_warnings(action="ignore"):  # about a student's style
                return plan_for(read(Path(file)), [*self._entries.values()]).as_json()
        except (OSError, ValueError) as error:
            return getattr(error, "strerror", None) or str(error)
        except (RecursionError, MemoryError):
            return "its code is nested too deeply"

    def check(self, label: str, kernel: Any, files: Sequence[str], with_speed: bool) -> Mark:
        def submitted_text() -> Iterator[str]:
            for file in files:
                with contextlib.suppress(OSError, ValueError):
                    yield from (source.replace("\r", "") for _, source in cells_of(Path(file)))

        task = self._entries[label].task
        try:
            with contextlib.closing(KernelImporter(task, kernel, submitted_text)) as importer:
                return mark_for(task, task._judge(importer.answer()), with_speed)
        except NotOwnWork as what:
            text = f"An answer must be defined by the submission, and this one is or uses {what}."
        except Exception as error:
            text = f"The check raised {type(error).__name__}: {error}"
        finally:
            gc.collect()  # one answer's memory must not count against the next
        return Mark("failed", text[:MOST_CHARACTERS])


def main() -> None:
    channel = Channel()
    judge = Judge(channel.settings)
    gc.freeze()  # so that each collection is quick
    channel.serve({"plan": judge.plan, "check": judge.check})
