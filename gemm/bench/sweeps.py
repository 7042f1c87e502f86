"""Experiments that time multiplications: kernels against sizes, shapes and each other."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from random import Random
from typing import Any

import numpy as np

from gemm._matmul.registry import KERNELS
from gemm._numba import Kernel
from gemm._numba.device import current_card
from gemm._numba.views import BFLOAT16
from gemm.bench.products import Product, Shape
from gemm.bench.recording import Row
from gemm.hardware import AMPERE
from gemm.kernels import (
    Tiling,
    make_pipelined,
    make_register_tiled,
    make_tiled,
    naive_gemm,
    plain_mma,
    register_tiled_gemm,
    tiled_gemm,
)
from gemm.kernels.steps import ch04_naive_variants, ch07_barriers, ch09a_outer_product, ch10a_wide
from gemm.kernels.steps.ch10b_buffered import buffered_gemm
from gemm.kernels.steps.ch11b_async_copies import mma_gemm
from gemm.kernels.tuned.problem import DOUBLE, HALF, SINGLE

N = 2048  # where one size serves: it fills any card, and the slowest kernel is still quick
BLOCK = (16, 16)


def squares(*sides: int) -> list[Shape]:
    return [(n, n, n) for n in sides]


def all_square(shapes: Sequence[Shape]) -> bool:
    return all(m == k == n for m, k, n in shapes)


def kernels_for(dtype: np.dtype) -> list[str]:
    """The rungs that take this dtype on this card, in its own precision."""
    card = current_card()
    rungs = (rung for rung in KERNELS.values() if rung.name != "emulated")
    return [rung.name for rung in rungs if dtype in rung.dtypes and rung.runs_on(card, dtype)]


def sweep(kernels: Sequence[str], shapes: Sequence[Shape], dtype: Any) -> Iterator[Row]:
    """`matmul` with each kernel on each shape, beside cuBLAS."""
    for shape in shapes:
        product = Product(shape, dtype)
        x = shape[0] if all_square(shapes) else "x".join(map(str, shape))
        for name in kernels:
            yield product.measure(name, x, product.by_matmul(name), baseline=True)


LADDER = squares(256, 512, 1024, 2048, 4096)
# Products as people have them. In a layout, T marks a transposed view of A or B: NT is `x @ w.T`.
SHAPES = [
    *((n, n, n, "NN") for n in (256, 512, 1024, 1536, 2048, 3000, 4096, 8192)),
    # A linear layer
    (1, 4096, 4096, "NT"),
    (16, 4096, 14336, "NT"),
    (128, 4096, 4096, "NT"),
    (512, 768, 3072, "NT"),
    (2048, 14336, 4096, "NT"),
    (8192, 4096, 4096, "NT"),
    # Its gradient, and Gram matrices
    (768, 8192, 3072, "TN"),
    (4096, 4096, 4096, "TN"),
    (64, 1_000_000, 64, "TN"),
    (512, 100_000, 512, "TN"),
    # Others
    (128, 65536, 128, "NN"),
    (4096, 4096, 1, "NN"),
    (100_000, 64, 64, "NN"),
    (16384, 256, 1024, "NN"),
    (4095, 4097, 4099, "NN"),
    (2048, 2048, 2048, "TT"),
]
LaidOut = tuple[int, int, int, str]
DTYPES = SINGLE, HALF, BFLOAT16, DOUBLE
HELD_OUT_SEED, DRAWN = 2027, 48  # never fit the tuning to this seed's shapes: they are its test


def ladder() -> Iterable[Row]:
    return sweep(kernels_for(SINGLE), LADDER, SINGLE)


def half() -> Iterable[Row]:
    kernels = kernels_for(HALF)
    return sweep(kernels[kernels.index("pipelined") :], squares(512, 1024, 2048, 4096, 8192), HALF)


def _by_auto(series: str, dtype: np.dtype, cases: Iterable[LaidOut]) -> Iterator[Row]:
    for m, k, n, layout in cases:
        product = Product((m, k, n), dtype, layout.replace("N", "C").replace("T", "F") + "C")
        x = f"{m}x{k}x{n} {layout}".removesuffix(" NN")
        yield product.measure(series, x, product.by_matmul("auto"), baseline=True)


def shapes(dtype: np.dtype) -> Iterator[Row]:
    return _by_auto("auto", dtype, SHAPES)


def drawn_shapes(seed: int, count: int) -> list[LaidOut]:
    """Sides are log-uniform from 8 to 20,000, and in every second shape multiples of 8."""
    random, found = Random(seed), list[LaidOut]()
    while len(found) < count:
        step = 8 if len(found) % 2 else 1
        m, k, n = (step * round(8 * 2500 ** random.random() / step) for _ in range(3))
        if 2e8 <= m * k * n <= 1e11:
            found.append((m, k, n, ("NN", "NT", "TN")[int(3 * random.random())]))
    return found


def random_shapes() -> Iterator[Row]:
    for dtype in DTYPES:
        if dtype != BFLOAT16 or current_card().capability >= AMPERE:  # as cuBLAS needs
            yield from _by_auto(str(dtype), dtype, drawn_shapes(HELD_OUT_SEED, DRAWN))


emulated = partial(sweep, ["emulated"], squares(256, 512, 1024, 2048, 4096, 8192), SINGLE)


def _steps(dtype: Any, textbook: dict[str, tuple[Kernel, Any, int]], tuned: str) -> Iterator[Row]:
    """Each kernel, given with its block and the side of its tile of C, and then a tuned rung."""
    product = Product((4096, 4096, 4096), dtype)
    for name, (kernel, block, side) in textbook.items():
        work = product.by_kernel(kernel, block, (side, side))
        yield product.measure(name, 4096, work, baseline=True)
    yield product.measure("tuned", 4096, product.by_matmul(tuned), baseline=True)


STEPS = {
    "naive": (naive_gemm, BLOCK, 16),
    "tiled": (tiled_gemm, BLOCK, 16),
    "4 x 4 outputs": (ch09a_outer_product.make_kernel(4), BLOCK, 64),
    "wide accesses": (ch10a_wide.wide_gemm, ch10a_wide.THREADS, ch10a_wide.SIDE),
    "two buffers": (buffered_gemm, ch10a_wide.THREADS, ch10a_wide.SIDE),
}
HALF_STEPS = {
    "plain mma": (plain_mma.plain_mma_gemm, plain_mma.THREADS, plain_mma.SIDE),
    "asynchronous copies": (mma_gemm, plain_mma.THREADS, plain_mma.SIDE),
}
steps = partial(_steps, SINGLE, STEPS, "pipelined")
half_steps = partial(_steps, HALF, HALF_STEPS, "tensor_core")


def variants_of_naive() -> Iterator[Row]:
    product = Product((N, N, N))
    for name, kernel in {
        "float32 total": naive_gemm,
        "float64 total": ch04_naive_variants.plain_zero,
        "sum in c[row, col]": ch04_naive_variants.sum_in_place,
        "unsigned indices": ch04_naive_variants.unsigned_indices,
        "while loop": ch04_naive_variants.while_loop,
    }.items():
        yield product.measure(name, N, product.by_kernel(kernel, BLOCK, BLOCK))


def row_from_x() -> Iterator[Row]:
    for layout, order in (("row-major", "C"), ("column-major", "F")):
        product = Product((N, N, N), orders=3 * order)
        for name, kernel in (
            ("column from x", naive_gemm),
            ("row from x", ch04_naive_variants.row_from_x),
        ):
            yield product.measure(name, layout, product.by_kernel(kernel, BLOCK, BLOCK))


def layouts() -> Iterator[Row]:
    """The `while` loop has so few instructions that memory is its limit."""
    for layout, order in (("coalesced", "C"), ("not coalesced", "F")):
        product = Product((N, N, N), orders=3 * order)
        for name, kernel in (
            ("for loop", naive_gemm),
            ("while loop", ch04_naive_variants.while_loop),
        ):
            yield product.measure(layout, name, product.by_kernel(kernel, BLOCK, BLOCK))


def tile_sizes() -> Iterator[Row]:
    product = Product((N, N, N))
    for tile in (2, 4, 8, 16, 32):
        for name, kernel in (("naive", naive_gemm), ("tiled", make_tiled(tile))):
            yield product.measure(name, tile, product.by_kernel(kernel, (tile, tile), (tile, tile)))


def barriers() -> Iterator[Row]:
    product = Product((N, N, N))
    for name, inside in (("after the loop", False), ("inside it", True)):
        kernel = ch07_barriers.make_kernel(second=not inside, inside=inside)
        yield product.measure(name, N, product.by_kernel(kernel, BLOCK, BLOCK))


def outputs_per_thread() -> Iterator[Row]:
    product = Product((4096, 4096, 4096))
    for outputs in (1, 2, 4, 8):
        kernel = tiled_gemm if outputs == 1 else make_register_tiled(outputs)
        work = product.by_kernel(kernel, BLOCK, (16 * outputs, 16 * outputs))
        yield product.measure("register tiling", f"{outputs} x {outputs}", work)


def register_tuning() -> Iterator[Row]:
    product = Product((4096, 4096, 4096))
    for name, kernel in (
        ("plain", ch09a_outer_product.make_kernel(8)),
        ("tuned", register_tiled_gemm),
    ):
        yield product.measure(name, 4096, product.by_kernel(kernel, BLOCK, (128, 128)))


TILINGS = Tiling(128, 256, 8, 8, 16), Tiling(64, 128, 16, 8, 8), Tiling(32, 32, 16, 4, 4)


def _pipelined(product: Product, tiling: Any, aligned: bool) -> Any:
    kernel = make_pipelined(tiling, aligned)
    return product.by_kernel(kernel, (tiling.threads,), (tiling.rows, tiling.cols))


def tilings() -> Iterator[Row]:
    for n in (256, 512, 1024, 2048, 4096):
        product = Product((n, n, n))
        for tiling in TILINGS:
            work = _pipelined(product, tiling, aligned=True)
            yield product.measure(f"{tiling.rows} x {tiling.cols}", n, work)
