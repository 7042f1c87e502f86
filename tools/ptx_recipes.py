"""Each PTX excerpt of gemm/ptx: its kernel, the part to keep, and what a chapter says of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numba import float32, types, uint32

from gemm._numba import Kernel
from gemm.hardware import HOPPER
from gemm.kernels import naive_gemm, register_tiled_gemm, tiled_gemm
from gemm.kernels.plain_mma import plain_mma_gemm
from gemm.kernels.steps import ch09a_outer_product
from gemm.kernels.steps.ch04_naive_variants import plain_zero, unsigned_indices, while_loop
from gemm.kernels.steps.ch10b_buffered import buffered_gemm
from gemm.kernels.steps.ch11a_one_mma import one_mma
from tools.ptx_cuts import Cut, between, loop, only, span

MATRICES = (float32[:, ::1],) * 3
NAIVE_IN_CPP = """
extern "C" __global__ void naive_gemm(float *a, float *b, float *c, int m, int n, int depth) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < m && col < n) {
        float total = 0;
        for (int k = 0; k < depth; k++)
            total += a[row * depth + k] * b[k * n + col];
        c[row * n + col] = total;
    }
}
"""


class Recipe(NamedTuple):
    title: str
    kernel: Kernel | str  # a string is CUDA C++
    cuts: Sequence[Cut]  # applied in turn
    relies_on: Sequence[str]  # opcodes whose counts every version of the compiler must give
    signature: Sequence[Any] = MATRICES
    cc: tuple[Any, ...] = (8, 0)
    with_registers: bool = False


FOR_OCCUPANCY: dict[str, Any] = {"cc": HOPPER, "with_registers": True}  # the chapters' H100
PRODUCT = ("fma.f32", "ld.global", "ld.shared", "ld.local", "st.local", "f64")

RECIPES = {
    "naive-cpp": Recipe(
        "the naive kernel in CUDA C++: its loop over k",
        NAIVE_IN_CPP,
        [loop("fma")],
        (*PRODUCT, "shr", "selp", "mul"),
    ),
    "naive": Recipe(
        "the naive kernel: its loop over k",
        naive_gemm,
        [loop("fma")],
        (*PRODUCT, "shr", "selp", "mul"),
    ),
    "naive-step": Recipe(
        "the naive kernel: one step of k",
        naive_gemm,
        [loop("fma"), between("fma")],
        (*PRODUCT, "shr", "and", "selp", "mul"),
    ),
    "naive-unsigned": Recipe(
        "the naive kernel with unsigned indices: its loop over k",
        unsigned_indices,
        [loop("fma")],
        (*PRODUCT, "shr", "selp"),
    ),
    "naive-while": Recipe(
        "the naive kernel with a while loop: that loop",
        while_loop,
        [loop("fma")],
        (*PRODUCT, "shr", "selp", "mul"),
    ),
    "naive-float64": Recipe(
        "the naive kernel with total = 0.0: the loads and arithmetic of one step",
        plain_zero,
        [loop("add.f64"), span("ld.global", "add.f64")],
        (*PRODUCT, "mul.f32", "cvt", "add.f64"),
    ),
    "tiled": Recipe(
        "the tiled kernel: from its first barrier to its second",
        tiled_gemm,
        [between("bar.sync")],
        PRODUCT,
        **FOR_OCCUPANCY,
    ),
    "register-rolled": Recipe(
        "8 x 8 outputs a thread: the loop over k",
        ch09a_outer_product.make_kernel(8),
        [loop("fma")],
        (*PRODUCT, "bra"),
        **FOR_OCCUPANCY,
    ),
    "register-unrolled": Recipe(
        "8 x 8 outputs a thread, eight steps written out: from the first barrier to the second",
        register_tiled_gemm,
        [between("bar.sync")],
        (*PRODUCT, "bra"),
        **FOR_OCCUPANCY,
    ),
    "buffered-loop": Recipe(
        "the double-buffered kernel: only the accesses, barriers and multiply-adds of its loop",
        buffered_gemm,
        [loop("fma"), only("ld.", "st.", "bar.", "fma")],
        (*PRODUCT, "ld.global.v4", "ld.shared.v4", "st.shared", "bar"),
        **FOR_OCCUPANCY,
    ),
    "plain-mma-loop": Recipe(
        "the plain mma kernel: only the accesses, conversions and multiplies of one phase",
        plain_mma_gemm,
        [loop("mma"), only("ld.", "st.", "cvt.f32", "cvt.rn", "ldmatrix", "mma.sync")],
        ("mma", "ldmatrix", "ld.global", "cvt", "st.shared"),
        signature=(types.float16[:, ::1],) * 3,
    ),
    "one-mma": Recipe(
        "one warp's mma: only the fragment loads and the multiply",
        one_mma,
        [only("ldmatrix", "mma.sync")],
        ("ldmatrix", "ldmatrix.trans", "mma.m16n8k16"),
        signature=(types.float16[:, ::1],) * 2 + (uint32[:, ::1],) * 2 + (float32[:, ::1],),
    ),
}
