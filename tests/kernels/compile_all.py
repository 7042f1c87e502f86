"""Print the PTX of every kind of kernel as JSON. Run with NUMBA_ENABLE_CUDASIM=0; needs no GPU."""

import json

from numba.cuda import types

from gemm import kernels
from gemm._numba.compiler import compile_ptx
from gemm._numba.launch import numba_type
from gemm.kernels.steps.ch15b_emulated import emulated_gemm
from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.problem import HALF
from tests.kernels.tiles import Case, expected, schedule_case, schedule_for

TURING, AMPERE, HOPPER = (7, 5), (8, 0), (9, 0, "a")


def matrices(dtype, layout="C"):
    return (types.Array(dtype, 2, layout),) * 3


single, double, half = map(matrices, (types.float32, types.float64, types.float16))
jobs = {
    "float32 naive": (kernels.naive_gemm, single, TURING),
    "float32 tiled": (kernels.tiled_gemm, single, TURING),
    "float32 register_tiled": (kernels.register_tiled_gemm, single, TURING),
    "float32 pipelined": (kernels.make_pipelined(kernels.Tiling(), True), single, TURING),
    "float32 emulated": (emulated_gemm, single, AMPERE),
    "float64 naive": (kernels.make_naive("f8"), double, TURING),
    "float64 tiled": (kernels.make_tiled(16, "f8"), double, TURING),
    "float64 register_tiled": (kernels.make_register_tiled(4, "f8"), double, TURING),
    "float16 tensor_core": (kernels.tensor_core_gemm, half, AMPERE),
    "float16 tensor_core on a T4": (kernels.make_tensor_core(64), half, TURING),
}
for dtype, shape, layout, kernel, card in [
    ("float32", (64, 65536, 64), "TN", "auto", HOPPER),
    ("bfloat16", (1, 4096, 4096), "NT", "auto", TURING),
    ("float64", (512, 512, 512), "NT", "auto", AMPERE),
    ("float16", (4096, 4096, 4096), "NN", "auto", HOPPER),
    ("float32", (4096, 4096, 4096), "NN", "emulated", HOPPER),
]:
    for launch in schedule_for(*shape, dtype, layout, kernel=kernel).launches:
        name = launch.kernel.py_func.__name__.removesuffix("_gemm")
        jobs[f"{dtype} scheduled {name}"] = (
            launch.kernel,
            [*map(numba_type, launch.arguments)],
            card,
        )
# With a bias its write-out is longest, and has been too long for the compiler to unroll.
for label, tile in [
    ("with a bias", Ring(128, 256, widest=256)),
    ("realigning", Ring(64, 128, loaders=4)),
]:
    case = Case(tile, HALF, "NT", 1, aligned=not tile.loaders)
    a, b, bias = case.arrays(72)
    (launch,) = schedule_case(case, a, b, expected(a, b, bias), bias)[0].launches
    jobs[f"float16 {label} hopper"] = launch.kernel, [*map(numba_type, launch.arguments)], HOPPER
print(json.dumps({name: compile_ptx(*job) for name, job in jobs.items()}))
