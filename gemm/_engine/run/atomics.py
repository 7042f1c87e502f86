"""Atomic updates. Lanes that meet at one element take their turns in thread order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gemm._engine.run.access import announce, locate
from gemm._engine.run.events import Machine, MemoryAccess
from gemm._engine.run.lanes import Value, select
from gemm._engine.run.memory import View

# The new value, from the old one and the arguments.
UPDATES: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "max": lambda old, new: np.where(old < new, new, old),
    "min": lambda old, new: np.where(old > new, new, old),
    "nanmax": np.fmax,
    "nanmin": np.fmin,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
}


def atomic(
    machine: Machine, name: str, view: View, indices: Sequence[Value], args: Sequence[Value]
) -> Value:
    """Apply `UPDATES[name]`, and give each lane the value that it found."""
    batch, result = machine.batch, view.dtype.type(0)
    for array, offset, mask in locate(machine, view, indices, "atomic"):
        if array.space == "local":
            raise machine.site.error("an atomic needs global or shared memory, not a local array")
        access = MemoryAccess(machine.site, array, "atomic", view.dtype, offset, mask)
        access.overwrites = name == "exch"
        announce(machine, access)
        array.stored = True
        memory = array.buffer.typed(view.dtype)
        places = batch.pick(array.buffer.position(batch, view.dtype, offset), mask)
        before = memory[places]
        array.buffer.save(view.dtype, places)
        turns = slice(None, None, -1 if batch.backward else 1)
        given = [batch.pick(arg, mask)[turns] for arg in args]
        found = _take_turns(name, memory, places[turns], given)[turns]
        if array.buffer.unwritten:
            array.buffer.unwritten.typed(view.dtype)[places] = 0
        machine.changes += (changed := before.tobytes() != memory[places].tobytes())
        if array.buffer in machine.flags:
            machine.polls += 1
            machine.signals += changed
        result = select(mask, batch.place(found, mask), result)
    return result


def _take_turns(
    name: str, memory: np.ndarray, places: np.ndarray, args: list[np.ndarray]
) -> np.ndarray:
    update = UPDATES[name]
    order = np.argsort(places, kind="stable")
    places, args = places[order], [arg[order] for arg in args]
    starts = np.flatnonzero(np.diff(places, prepend=-1))  # of each element's queue
    ends = np.append(starts[1:], len(places))
    found = np.empty(len(places), memory.dtype)

    if len(starts) < (ends - starts).max():  # few long queues: serve each in turn
        for start, end in zip(starts, ends, strict=True):
            queue = [arg[start:end] for arg in args]
            memory[places[start]] = _serve(name, memory[places[start]], queue, found[start:end])
    else:  # many short ones: serve the front of all at once
        while len(starts):
            found[starts] = memory[places[starts]]
            memory[places[starts]] = update(found[starts], *(arg[starts] for arg in args))
            waiting = starts + 1 < ends
            starts, ends = starts[waiting] + 1, ends[waiting]

    in_lane_order = np.empty_like(found)
    in_lane_order[order] = found
    return in_lane_order


def _serve(name: str, value: Any, args: list[np.ndarray], found: np.ndarray) -> Any:
    """Run one element's queue, filling in what each lane `found`. Give the last value."""
    update = UPDATES[name]
    if name in ("max", "min") and value == value:  # then a NaN never wins
        update = UPDATES[f"nan{name}"]
    if name == "exch":
        found[0], found[1:] = value, args[0][:-1]
        return args[0][-1]
    if isinstance(update, np.ufunc):
        running = update.accumulate(np.append(value, args[0]), dtype=found.dtype)
        found[:] = running[:-1]
        return running[-1]
    done = 0
    while done < len(found):  # skip ahead to the next lane that changes it
        after = update(value, *(arg[done : done + 1024] for arg in args))
        changed = np.flatnonzero(after != value)
        served = changed[0] + 1 if len(changed) else len(after)
        found[done : done + served] = value
        value, done = found.dtype.type(after[served - 1]), done + served
    return value
