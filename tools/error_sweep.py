"""Compare the error of `matmul` with cuBLAS's, on this GPU, over thousands of random shapes.

Exits with status 1 if ours is ever more than 4 times theirs (and, in float32, more than 3e-6).
Takes a seed, by default 0.
"""

import multiprocessing
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

import gemm
from gemm._matmul.registry import fastest, kernel_for
from gemm._numba import CHOICE, ON_GPU
from gemm._numba.device import current_card
from gemm.bench import cublas
from gemm.bench.products import Shape
from gemm.hardware import ceil_div
from gemm.kernels.tuned.problem import Ending, Form, Problem

Case = tuple[Shape, str, str]  # with a dtype, and "normal" or "uniform"

# How many shapes to draw, with the range of M and N, and that of K.
FAMILIES = [
    (1200, (1, 32768), (2, 2**21)),
    (1200, (200, 12000), (64, 2**16)),
    (150, (256, 4096), (2**15, 2**19)),
]
LARGEST_MATRIX, MOST_MULTIPLY_ADDS = 2**28, 2**39
FEWEST_SAMPLES = 100  # a tiny C is drawn again and again, or its error would be down to luck
LONGEST_POSITIVE_HALF = 200_000  # not far beyond this K, a product of uniform float16 overflows


def random_shapes(seed: int) -> Iterator[Shape]:
    random = np.random.default_rng(seed)
    for count, sides, depths in FAMILIES:
        while count:
            sizes = np.exp2(random.uniform(*np.log2([sides, depths, sides]).T))
            roundings = [np.round(sizes / step) * step for step in (1, 8, 128)]
            rounded = random.choice([*roundings, np.exp2(np.round(np.log2(sizes)))])
            m, k, n = map(int, np.where(rounded > 0, rounded, sizes))
            if max(m * k, k * n, m * n) <= LARGEST_MATRIX and m * k * n <= MOST_MULTIPLY_ADDS:
                count -= 1
                yield m, k, n


def is_allowed(dtype: str, ours: float, theirs: float) -> bool:
    return ours <= 4 * theirs or (dtype == "float32" and ours <= 3e-6)


def errors(shape: Shape, dtype: str, data: str, kernel: str = "auto") -> tuple[float, float]:
    """Our relative error against float64, and cuBLAS's."""
    import cupy

    (m, k, n), random = shape, cupy.random.default_rng(0)
    draw = random.standard_normal if data == "normal" else random.random
    squared = cupy.zeros(3)
    for _ in range(ceil_div(FEWEST_SAMPLES, m * n)):
        a, b = (draw(size, dtype="f4").astype(dtype, copy=False) for size in ((m, k), (k, n)))
        exact = a.astype("f8") @ b.astype("f8")
        ours, theirs = (cupy.full((m, n), np.nan, dtype) for _ in range(2))
        gemm.matmul(a, b, out=ours, kernel=kernel)
        cublas.product(a, b, theirs)()
        for i, result in enumerate((ours, theirs, 0)):
            misses = (result - exact).ravel()
            squared[i] += misses @ misses
    our_error, their_error = cupy.sqrt(squared[:2] / squared[2]).tolist()
    return our_error, their_error


def _measure(cases: list[Case]) -> list[tuple[float, float, Case]]:
    import cupy

    pool, found = cupy.get_default_memory_pool(), []
    for case in cases:
        found.append((*errors(*case), case))
        if pool.total_bytes() > 2**30:  # the other processes need room too
            pool.free_all_blocks()
    return found


def _cases_by_kernel(seed: int) -> list[list[Case]]:
    """Grouped so that few processes have to compile each kernel."""
    by_kernel: dict[Any, list[Case]] = defaultdict(list)
    for shape in random_shapes(seed):
        for dtype in ("float32", "float16"):
            form = Form.plain(np.dtype(dtype), True)._replace(ending=Ending())
            problem = Problem(*shape, form, current_card(), has_room=True)
            cases = by_kernel[dtype, kernel_for(fastest(problem).tile, form)]
            cases.append((shape, dtype, "normal"))
            if dtype == "float32" or problem.k <= LONGEST_POSITIVE_HALF:
                cases.append((shape, dtype, "uniform"))
    return sorted(by_kernel.values(), key=len, reverse=True)


def main(seed: int) -> int:
    with multiprocessing.get_context("spawn").Pool(min(8, os.cpu_count() or 1)) as pool:
        done = pool.imap_unordered(_measure, _cases_by_kernel(seed))
        return _report([each for group in done for each in group])


def _report(found: list[tuple[float, float, Case]]) -> int:
    groups = defaultdict(list)
    for ours, theirs, (shape, dtype, data) in found:
        groups[dtype, data].append((ours / theirs, ours, shape))
    for (dtype, data), group in sorted(groups.items()):
        ratios, ours_alone, _ = zip(*group, strict=True)
        figures = f"median {np.median(ratios):.2f} of cuBLAS's, worst {max(ratios):.2f}"
        print(f"{dtype} {data:7} {len(group)} shapes: {figures}; largest {max(ours_alone):.1e}")
    beyond = [each for each in found if not is_allowed(each[2][1], *each[:2])]
    for ours, theirs, case in beyond:
        print(f"Too large an error: {ours:.1e} beside cuBLAS's {theirs:.1e}, for {case}")
    return 1 if beyond else 0


if __name__ == "__main__":
    if not ON_GPU:
        sys.exit(f"The sweep needs a GPU, and {CHOICE.reason}.")
    if not cublas.available():
        sys.exit(cublas.ADVICE)
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 0))
