"""Name the pattern of a wrong result, but only one that has been checked on the numbers."""

import dis
import re

import numpy as np

from gemm._checker import terms
from gemm._checker.attempt import Attempt
from gemm._checker.case import Dimensions, noise
from gemm._checker.rules import code_of
from gemm._engine import TraceError
from gemm._engine.debugger.wording import mismatch
from gemm._numba.adapter import python_function

FEWEST_ELEMENTS = 4  # with fewer, unrelated mistakes give the same numbers


def example(one: Attempt) -> str:
    """The first wrong element that a thread wrote, beside its right value."""
    written = one.wrong & ~one.unwritten
    if not written.any():
        return ""
    index = tuple(np.argwhere(written)[0].tolist())
    got, right = one.result[index].item(), one.case.expected[index].item()
    return mismatch(one.output_name, index, got, right)


def by_values(one: Attempt, attempts: list[Attempt]) -> str:
    """What the wrong numbers are, if that can be told; otherwise where they lie."""
    if one.unwritten.any():
        return _never_written(one)
    if one.result.size < FEWEST_ELEMENTS:
        # A sum of random floats is unlikely to match a foreseen one by chance.
        telling = one.case.product is None and one.result.dtype.kind == "f"
        return (_foreseen(one) if telling else "") or _old_output(one)
    return (
        _foreseen(one)
        or _old_output(one)
        or _rearranged(one)
        or terms.explain(one, attempts)
        or _rescaled(one)
        or _imprecise(one)
        or _confined(one)
    )


def by_shape(attempts: list[Attempt]) -> str:
    """Which kinds of shape a matrix product is right for."""
    right: dict[tuple[str, str], list[bool]] = {}
    for one in attempts:
        if product := one.case.product:
            form = "square" if len(set(product.sizes)) == 1 else "oblong"
            right.setdefault((form, "ragged" if product.ragged else "whole"), []).append(one.right)
    needed = {("square", "whole"), ("square", "ragged"), ("oblong", "whole")}
    if not needed <= right.keys() or not all(right["square", "whole"]):
        return ""
    if all(right["square", "ragged"]) and not any(right["oblong", "whole"]):
        return "It is right for square shapes, but not for others: look for a mix-up of M, N and K."
    if all(right["oblong", "whole"]) and not all(right["square", "ragged"]):
        return "It is right for sizes that the blocks divide, but not at ragged edges."
    return ""


def by_launch(one: Attempt) -> str:
    """Whether the elements left out would be written if the launch were turned on its side."""
    if not _right_when_turned(one):
        return ""
    return (
        "The kernel and the launch disagree on whether x is the row or the column.\n"
        "Check the line that gives each thread its position."
    )


def in_own_launch(one: Attempt) -> str:
    """A mistake in a launch that the learner wrote, shown by another that makes all right."""
    if _right_when_turned(one):
        return (
            "The mistake is most likely in the launch: the kernel is right if x and y change "
            "places.\nA grid is (x, y). If the kernel takes x as the column, x must cover N, and "
            "y M."
        )
    if one.unwritten.any() and one.written.any():
        reached = np.argwhere(one.written).max(axis=0) + 1
        times = int(np.ceil(one.result.shape / reached).max())
        x, y, z = (*np.ravel(one.case.grid).tolist(), 1, 1)[:3]
        larger = [(x * times, y, z), (x, y * times, z), (x * times, y * times, z)]
        if times > 1 and any(_right_with(one, grid, one.case.block) for grid in larger):
            return (
                "The mistake is most likely in the launch: the kernel is right with more blocks.\n"
                "Round the grid up, so that it covers all M rows and N columns. If the grid is "
                "small on purpose,\neach thread must loop over the rest."
            )
    return ""


def _right_when_turned(one: Attempt) -> bool:
    if one.result.ndim != 2 or not one.unwritten.any():
        return False
    grid, block = _y_for_x(one.case.grid), one.case.block
    return _right_with(one, grid, _y_for_x(block)) or _right_with(one, grid, block)


def _right_with(one: Attempt, grid: Dimensions, block: Dimensions) -> bool:
    try:
        return one.again(grid=grid, block=block).right
    except TraceError:
        return False


def by_block(one: Attempt) -> str:
    """Whether it asks for a y that the block does not have."""
    if isinstance(one.case.block, int):
        for entry in one.report.source:
            if asked := re.search(r"(threadIdx|blockDim)\.y|grid\(2\)", code_of(entry.line)):
                return (
                    f"Line {entry.line.number} uses {asked[0]}, but the block is one-dimensional: "
                    f"its {one.case.block:,} threads differ only in threadIdx.x."
                )
    return ""


def behind_faults(one: Attempt) -> str:
    """A slip that causes findings, and that their own advice would not mend."""
    for entry in one.report.source:
        code = code_of(entry.line)
        if re.fullmatch(r"(\w+\.)*sync(threads|warp)", code):
            return f"Line {entry.line.number} does nothing: to call it, write {code}()."
    for finding in one.report.faults:
        array = one.report.arrays.get(finding.array or "")
        if array and array.space == "shared" and 0 in array.shape:
            return f"{array.name} is dynamic shared memory, and the launch gives it no bytes."
    return ""


def _y_for_x(dimensions: Dimensions) -> tuple[int, ...]:
    x, y, z = (*np.ravel(dimensions).tolist(), 1, 1)[:3]
    return y, x, z


def _rebinds_output(one: Attempt) -> bool:
    # Newer Pythons fuse a store with the next instruction, and name both variables.
    return any(
        one.output_name in np.ravel(step.argval)[: step.opname.count("STORE_FAST")]
        for step in dis.get_instructions(python_function(one.kernel))
        if step.opname.startswith("STORE_FAST")
    )


def _never_written(one: Attempt) -> str:
    name, unwritten = one.output_name, one.unwritten
    if unwritten.all():
        why = f" `{name} = ...` only gives the name a new meaning: assign to `{name}[...]`."
        return f"No thread wrote to {name} at all.{why if _rebinds_output(one) else ''}"
    rest = " The rest is right." if (one.wrong == unwritten).all() else ""
    if place := _place(unwritten):
        return f"Never written: {place} of {name}.{rest}"
    return f"Never written: {unwritten.sum():,} of the elements of {name}.{rest}"


def _place(marked: np.ndarray) -> str:
    """The marked elements in words, if they are exactly some whole rows and columns."""
    if marked.ndim == 1:
        return _listed("element", marked)
    if marked.ndim != 2:
        return ""
    rows, columns = np.asarray(marked.all(axis=1)), np.asarray(marked.all(axis=0))
    parts = [_listed(*part) for part in (("row", rows), ("column", columns)) if part[1].any()]
    return " and ".join(parts) if (marked == rows[:, None] | columns).all() and all(parts) else ""


def _listed(noun: str, marked: np.ndarray) -> str:
    """For example "rows 0, 32 to 36"; nothing if that would be a long list."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    if len(edges) > 4:
        return ""
    runs = [f"{start} to {stop - 1}" if stop > start + 1 else f"{start}" for start, stop in edges]
    return f"{noun}{'s' if marked.sum() > 1 else ''} {', '.join(runs)}"


def _foreseen(one: Attempt) -> str:
    matches = [text for text, result in one.case.mistakes.items() if one.gave(result)]
    return matches[0] if len(matches) == 1 else ""


def _old_output(one: Attempt) -> str:
    """Try other starting contents, where the old ones were poison that should not have mattered."""
    case, name = one.case, one.output_name
    if case.output is not None and not np.isnan(case.output).all():
        return ""
    zeros = np.zeros_like(one.result)
    junk = (zeros + 4 * noise(np.random.default_rng(0), *zeros.shape)).astype(zeros.dtype)
    try:
        if one.again(zeros).wrong.any():
            return ""
        after_junk = one.again(junk).result
    except TraceError:
        return ""
    if np.allclose(after_junk - junk, case.expected, rtol=1e-3, atol=1e-3):
        cure = "" if one.only_atomics else " Sum in a variable, and store it once."
        return (
            f"The old output is added in: the kernel is right only if {name} starts as zeros.{cure}"
        )
    return f"The result depends on what {name} held before the launch, which may be anything."


def _rearranged(one: Attempt) -> str:
    if not one.result.any():
        return "Every element is zero."
    if one.result.ndim == 2 and one.gave(one.case.expected.T):
        return "The result is transposed: rows and columns have changed places."
    return ""


def _rescaled(one: Attempt) -> str:
    if np.iscomplexobj(one.result):
        return ""
    expected = one.case.expected.astype(np.float64)
    if not (np.isfinite(one.result).all() and np.isfinite(expected).all() and expected.any()):
        return ""
    factor = (one.result * expected).sum() / (expected * expected).sum()
    if abs(factor - 1) > 0.01 and one.gave(factor * expected):
        return f"Every element is {factor:.3g} times its right value."
    return ""


def _imprecise(one: Attempt) -> str:
    expected = one.case.expected
    if expected.dtype.kind == "f" and one.wrong.mean() > 0.5:
        if (np.abs(one.result - expected) < 0.005 * np.abs(expected).max()).all():
            return "Every element is close, but further off than the allowance for rounding."
    return ""


def _confined(one: Attempt) -> str:
    if not one.wrong.all() and (place := _place(one.wrong)):
        return f"Wrong: {place}. The rest is right."
    return ""
