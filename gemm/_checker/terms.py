"""Work out which terms `a[row, k] * b[k, col]` a wrong matrix product summed, and say why."""

from collections.abc import Callable

import numpy as np

from gemm._checker.attempt import Attempt
from gemm.hardware import ceil_div

TILES = range(2, 129)

# A theory says how often each k is summed, given all the k, then M, N and K, and a tile size.
Theory = Callable[[np.ndarray, int, int, int, int], np.ndarray]

THEORIES: dict[str, Theory] = {
    "Only the last term is kept: each one replaces the sum, where it should add to it.": (
        lambda k, m, n, depth, tile: k == depth - 1
    ),
    "Only the first term, k = 0, is summed.": lambda k, m, n, depth, tile: k == 0,
    "The last term, k = K - 1, is left out.": lambda k, m, n, depth, tile: k < depth - 1,
    "The first term, k = 0, is left out.": lambda k, m, n, depth, tile: k > 0,
    "Only the first tile is summed: the terms with k below {tile}.": (
        lambda k, m, n, depth, tile: k < tile
    ),
    "Only the last tile is summed, as if the sum started again for each tile of {tile}.": (
        lambda k, m, n, depth, tile: k // tile == (depth - 1) // tile
    ),
    "The last, partial tile is dropped: K is rounded down to a multiple of {tile}.": (
        lambda k, m, n, depth, tile: k < depth // tile * tile
    ),
    "The number of tiles summed follows N, the width of the output, but must follow K.": (
        lambda k, m, n, depth, tile: k < ceil_div(n, tile) * tile
    ),
    "The number of tiles summed follows M, the height of the output, but must follow K.": (
        lambda k, m, n, depth, tile: k < ceil_div(m, tile) * tile
    ),
    "The first tile of {tile} is summed again and again: the loads do not move along K.": (
        lambda k, m, n, depth, tile: (k < tile) * ceil_div(depth, tile)
    ),
}


def explain(one: Attempt, attempts: list[Attempt]) -> str:
    """The one theory that fits every shape tried, or else just the terms that `one` summed."""
    counts = _times_summed(one)
    if counts is None or (counts == 1).all():
        return ""
    evidence = [
        (other.case.product.sizes, found)
        for other in attempts
        if other.case.product and (found := _times_summed(other)) is not None
    ]
    fitting = {
        text.format(tile=tile)
        for text, theory in THEORIES.items()
        for tile in TILES
        if all(
            np.array_equal(theory(np.arange(len(found)), *sizes, tile), found)
            for sizes, found in evidence
        )
    }
    if len(fitting) == 1 and len(evidence) > 2:
        return fitting.pop()
    return _as_counted(counts)


def _times_summed(one: Attempt) -> np.ndarray | None:
    """How many times the result contains each k's term, if it is such a sum at all."""
    product = one.case.product
    if product is None or one.report.faults or not np.isfinite(one.result).all():
        return None
    a, b = product.a.astype(np.float64), product.b.astype(np.float64)
    if not one.wrong.any():
        return np.ones(len(b), int)
    if one.result.size < 2 * len(b):
        return None  # too few elements to tell the terms apart
    # Least squares, with one unknown weight for each term.
    overlaps = (a.T @ a) * (b @ b.T)
    weights = np.linalg.lstsq(overlaps, ((a.T @ one.result) * b).sum(axis=1))[0]
    counts = np.rint(weights).clip(0, 1e6).astype(int)
    scale = max(counts.max(), 1)  # repeated terms bring their rounding errors with them
    fits = one.case.agrees(one.result / scale, (a * counts) @ b / scale).all()
    return counts if fits else None


def _as_counted(counts: np.ndarray) -> str:
    if (counts == counts[0]).all():
        return ""
    sentences = []
    for verb, marked in (("left out", counts == 0), ("summed more than once", counts > 1)):
        if ks := np.flatnonzero(marked).tolist():
            listed = ", ".join(map(str, ks[:6])) + (", ..." if len(ks) > 6 else "")
            if len(ks) > 2 and ks[-1] - ks[0] == len(ks) - 1:
                listed = f"{ks[0]} to {ks[-1]}"
            terms = f"terms with k = {listed} are" if ks[1:] else f"term with k = {listed} is"
            sentences.append(f"The {terms} {verb}.")
    return " ".join(sentences)
