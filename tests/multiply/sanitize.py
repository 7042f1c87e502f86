"""Every kernel on ragged shapes, for `compute-sanitizer` to watch. See test_sanitizer.py."""

import numpy as np

import gemm
from gemm import cuda, kernels
from gemm.kernels.problem import current_card
from gemm.kernels.tuning import SIDES
from tests.kernels.tilings import HOPPER_ONLY
from tests.matrices import assert_product, random_pair

# Between them these get every portable tiling, aligned and not, and send a ring of buffers round.
SMALL = [(37, 301, 21), (130, 328, 136)]
LARGE = [(n, 40, n) for n in (200, 700, 1000, 1400, 2000)]
LARGE += [(n, 136, n) for n in (600, 700, 1000)]


def check(multiply, m, k, n, dtype):
    a, b = random_pair(m, k, n, dtype)
    out = cuda.to_device(np.full((m, n), np.nan, dtype))
    multiply(cuda.to_device(a), cuda.to_device(b), out)
    assert_product(out.copy_to_host(), a, b)


def check_rung(name):
    rung = gemm.KERNELS[name]
    shapes = SMALL + (LARGE if name == "pipelined" or rung.needs_alignment else [])
    for shape in shapes + [(m - 1, k + 1, n + 1) for m, k, n in shapes[2:]]:
        check(lambda a, b, c: gemm.matmul(a, b, kernel=name, out=c), *shape, rung.dtypes[0])


def check_kernel(kernel, threads, rows, cols, k, dtype):
    """For those that `matmul` picks only for products too large to watch."""
    check(kernel[(2, 2), threads], rows + 5, k, cols + k % 32, dtype)


if __name__ == "__main__":
    runnable = [name for name, rung in gemm.KERNELS.items() if rung.runs_on(current_card())]
    for name in runnable:
        check_rung(name)
    for side in SIDES if "tensor_core" in runnable else ():
        check_kernel(kernels.make_tensor_core(side, True), 128, side, side, 4136, np.float16)
    for tiling in HOPPER_ONLY if "hopper" in runnable else ():
        for k in (132, 133):
            kernel = kernels.make_pipelined(tiling, aligned=k % 4 == 0)
            check_kernel(kernel, tiling.threads, tiling.rows, tiling.cols, k, np.float32)
