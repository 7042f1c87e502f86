"""Every kernel on ragged shapes, for `compute-sanitizer` to watch. See test_sanitizer.py."""

import numpy as np

import gemm
from gemm import cuda
from gemm._numba.device import current_card
from tests.kernels.tiles import CASES, expected, forced
from tests.matrices import assert_product, random_pair


def forget_schedules():
    from gemm._matmul import on_gpu, repeats

    on_gpu.prepared_for.cache_clear()
    repeats.forget()


def check_case(case):
    a, b, bias = case.arrays(1000)
    right = expected(a, b, bias)
    out = on_gpu(np.full_like(right.mT, np.nan, order="C").mT) if case.turned else None
    forget_schedules()
    with forced(case):
        out = gemm.matmul(on_gpu(a), on_gpu(b), bias=on_gpu(bias), out=out)
    forget_schedules()
    assert np.array_equal(on_host(out), right)


def on_gpu(array):
    """In an allocation of its own size, with its own strides."""
    flat = cuda.to_device(array.ravel("K").view(f"u{array.itemsize}"))
    layout = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.name}
    return cuda.from_cuda_array_interface(flat.__cuda_array_interface__ | layout, flat)


def on_host(array):
    flat = array.__cuda_array_interface__ | {"shape": (array.size,), "strides": None}
    flat["typestr"] = f"u{array.dtype.itemsize}"
    memory = cuda.from_cuda_array_interface(flat, array).copy_to_host()
    return np.ndarray(array.shape, array.dtype, memory, strides=array.strides)


def check_rung(name):
    a, b = random_pair(37, 301, 21)
    assert_product(gemm.matmul(a, b, kernel=name), a, b)


if __name__ == "__main__":
    card = current_card()
    for name in ("naive", "tiled", "register_tiled"):
        check_rung(name)
    for case in CASES:
        if case.runs_on(card):
            check_case(case)
