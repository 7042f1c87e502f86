"""Every kernel on ragged shapes, for `compute-sanitizer` to watch. See test_sanitizer.py."""

import numpy as np

import gemm
from gemm import cuda
from gemm.kernels.registry import current_card
from tests.matrices import assert_product, random_pair

# Between them these get every tiling, aligned and not, and make a ring of buffers go round.
SMALL = [(37, 301, 21), (130, 328, 136)]
LARGE = [(n, 40, n) for n in (200, 700, 1000, 1400, 2000)] + [(700, 136, 700), (1000, 136, 1000)]

if __name__ == "__main__":
    for name, rung in gemm.KERNELS.items():
        if rung.runs_on(current_card()):
            shapes = SMALL + (LARGE if name == "pipelined" or rung.needs_alignment else [])
            for m, k, n in shapes + [(m - 1, k + 1, n + 1) for m, k, n in shapes[2:]]:
                a, b = random_pair(m, k, n, rung.dtypes[0])
                out = cuda.to_device(np.full((m, n), np.nan, a.dtype))
                gemm.matmul(cuda.to_device(a), cuda.to_device(b), kernel=name, out=out)
                assert_product(out.copy_to_host(), a, b)
