"""Shapes on which cuBLAS rounds far less than one running sum would, since it splits K."""

import pytest

from gemm.bench import cublas
from tests.matrices import require_card_for
from tools.error_sweep import error_ratio

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("data", ["normal", "uniform"])
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("float32", (3000, 16384, 3000)),
        ("float32", (423, 17847, 7345)),
        ("float32", (546, 45108, 2953)),
        ("float32", (1024, 512, 2688)),
        ("float32", (720, 632, 3640)),
        ("float32", (2272, 52944, 568)),
        ("float32", (4, 8192, 16384)),
        ("float32", (1, 128, 64)),
        ("float32", (48, 112, 184)),
        ("float32", (12, 218112, 1)),
        ("float32", (1, 1296648, 1)),
        ("float16", (64, 168064, 1)),
        ("float16", (1632, 127312, 728)),
        ("float16", (1760, 123004, 1752)),
    ],
    ids=str,
)
def test_the_error_is_within_twice_that_of_cublas(dtype, shape, data):
    require_card_for("hopper")  # elsewhere large tiles keep one running sum
    if not cublas.available():
        pytest.skip(cublas.ADVICE)
    assert error_ratio(shape, dtype, data) <= 2
