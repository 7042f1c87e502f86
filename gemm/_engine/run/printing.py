"""A kernel's `print`, laid out as a GPU's printf does."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gemm._engine.frontend.datatypes import Composite, Number, Type
from gemm._engine.run.events import MAX_PRINTED_LINES, Machine


def _text(kind: Type, value: Any) -> str:
    if isinstance(kind, Composite):
        return f"({', '.join(map(_text, kind.items, value))}{',' * (len(value) == 1)})"
    if not isinstance(kind, Number):
        return str(getattr(kind, "value", ""))
    if not isinstance(value := value.item() if isinstance(value, np.generic) else value, float):
        return str(value)
    return f"{value:e}" if 0 < abs(value) < 1e-3 else f"{value:f}"  # a GPU would lose its digits


def _each(machine: Machine, kind: Type, value: Any) -> Iterable[Any]:
    """Each active lane's value."""
    if isinstance(kind, Composite) and value:
        return zip(*map(partial(_each, machine), kind.items, value), strict=True)
    if isinstance(kind, Number):
        return machine.batch.pick(value, machine.mask).tolist()
    return [()] * machine.batch.count(machine.mask)


def add_line(machine: Machine, row: int, types: Sequence[Type], values: Sequence[Any]) -> None:
    if len(machine.printed) <= MAX_PRINTED_LINES:
        machine.printed.append((row, " ".join(map(_text, types, values))))


def print_line(machine: Machine, types: Sequence[Type], *values: Any) -> None:
    if len(machine.printed) > MAX_PRINTED_LINES:
        return
    rows = machine.batch.pick(machine.batch.row, machine.mask).tolist()
    for row, *own in zip(rows, *map(partial(_each, machine), types, values), strict=True):
        add_line(machine, row, types, own)
