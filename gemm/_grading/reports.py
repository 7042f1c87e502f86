"""Marks as people read them: a table, a spreadsheet, feedback, and one learner's progress."""

import csv
import io
import itertools
import textwrap
from collections.abc import Sequence

from gemm._grading.answers import fingerprint_of
from gemm._grading.catalogue import Entry
from gemm._grading.reading import statements
from gemm._grading.students import Student

FORMULA_STARTS = tuple("=+-@＝＋－＠")  # noqa: RUF001


def _handed_in(students: Sequence[Student], entries: Sequence[Entry]) -> list[Entry]:
    return [each for each in entries if any(each.label in student.marks for student in students)]


def _status(student: Student, entry: Entry) -> str:
    return student.marks[entry.label].status if entry.label in student.marks else ""


def _row(student: Student, entries: Sequence[Entry]) -> list[str]:
    """The points for each exercise, and their total."""
    points = [student.marks[e.label].points if e.label in student.marks else 0 for e in entries]
    return [f"{each:.10g}" for each in (*points, sum(points))]


def printable(text: str) -> str:
    """A student's text must not steer the instructor's terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


def spreadsheet(students: Sequence[Student], entries: Sequence[Entry]) -> bytes:
    """CSV, with the byte-order mark that Excel needs to read it as UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["student", *(entry.label for entry in entries), "total"])
    for student in students:
        quote = "'" if student.name.lstrip().startswith(FORMULA_STARTS) else ""
        writer.writerow([quote + student.name, *_row(student, entries)])
    return text.getvalue().encode("utf-8-sig")


def table(students: Sequence[Student], entries: Sequence[Entry]) -> str:
    """Names come last, where no width of theirs can upset the columns."""
    entries = _handed_in(students, entries)
    rows = [[*(entry.label for entry in entries), "total"], *(_row(s, entries) for s in students)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    names = ["student", *(student.name for student in students)]
    lines = [
        "  ".join([*map(str.rjust, row, widths), name])
        for row, name in zip(rows, names, strict=True)
    ]
    notes = [f"{student.name}: {note}" for student in students for note in student.notes]
    parts = (lines, notes, _alike(students, entries))
    return printable("\n\n".join("\n".join(part) for part in parts if part))


def _alike(students: Sequence[Student], entries: Sequence[Entry]) -> list[str]:
    lines = []
    for entry in entries:
        shipped = fingerprint_of([*statements(entry.task._solution)], entry.answer, entry)
        groups: dict[str, list[Student]] = {}
        for student in students:
            for each in sorted(student.fingerprints.get(entry.label, ())):
                groups.setdefault(each, []).append(student)
        for each, group in groups.items():
            names = ", ".join(student.name for student in group)
            if each == shipped:
                lines.append(f"  {entry.label}: the same as the worked solution: {names}")
            elif any(student.uploads != group[0].uploads for student in group):  # not one team
                lines.append(f"  {entry.label}: the same as each other: {names}")
    return lines and ["Identical but for names and comments (this changes no mark):", *lines]


def feedback(students: Sequence[Student], entries: Sequence[Entry]) -> dict[str, str]:
    """Each student's verdicts, on the chapters that anyone in the class handed in."""
    entries, texts = _handed_in(students, entries), {}
    most = sum(entry.task.points for entry in entries)
    for student in students:
        *row, total = _row(student, entries)
        parts = [f"{student.name}: {total} of {most:.10g}", *student.notes]
        for entry, points in zip(entries, row, strict=True):
            mark, task = student.marks.get(entry.label), entry.task
            text = mark.text if mark else "Not handed in."
            if mark and mark.points and mark.status != "passed":
                text += "\nA right result that misses its speed or budget earns partial credit."
            heading = f"Exercise {entry.label}: {task.title} ({points} of {task.points:.10g})"
            parts.append(f"{heading}\n{textwrap.indent(text, '    ')}")
        texts[student.name] = printable("\n\n".join(parts)) + "\n"
    return texts


def progress(learner: Student, entries: Sequence[Entry]) -> str:
    lines = []
    for sheet, group in itertools.groupby(entries, lambda entry: entry.sheet):
        own = list(group)
        tried = {
            status: [entry.label for entry in own if _status(learner, entry) == status]
            for status in ("passed", "failed")
        }
        details = [f"{status} {', '.join(labels)}" for status, labels in tried.items() if labels]
        name = (
            learner.chapters[sheet][0].stem if sheet in learner.chapters else f"{sheet} (not found)"
        )
        lines.append(
            f"{name:<28}{len(tried['passed'])} of {len(own)}   {'; '.join(details)}".rstrip()
        )
    passed = [entry for entry in entries if _status(learner, entry) == "passed"]
    lines += ["", f"Passed {len(passed)} of {len(entries)} exercises."]
    speeds = [
        (mark.tflops, mark.card, label) for label, mark in learner.marks.items() if mark.tflops
    ]
    if speeds:
        tflops, card, label = max(speeds)
        lines.append(
            f"Best speed: {tflops:.3g} TFLOP/s in exercise {label}, estimated for the {card}."
        )
    to_do = [entry for entry in _handed_in([learner], entries) if entry not in passed]
    if to_do:
        entry, mark = to_do[0], learner.marks[to_do[0].label]
        file = learner.chapters[entry.sheet][0].name
        lines.append(f"Next: exercise {entry.label}, “{entry.task.title}”, in {file}")
        if mark.status == "failed":
            lines.append(textwrap.indent(mark.text, "    "))
    return printable("\n".join([*lines, *learner.notes]))
