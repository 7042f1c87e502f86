"""C is transposed or cut in two where that is quicker, and the result is the same."""

from dataclasses import replace

import numpy as np
import pytest

import gemm
from gemm._matmul import on_cpu
from gemm._matmul.schedule import Job, Schedule
from gemm._numba.views import ArraySpec
from gemm.bench.sweeps import drawn_shapes
from gemm.hardware import CARDS, MAX_GRID
from gemm.kernels.tuned.problem import SINGLE, Ending
from tests.kernels.tiles import schedule_for
from tests.multiply.sanitize import on_gpu, on_host


def sizes(*args, **options):
    return [(problem.m, problem.n) for problem, _ in schedule_for(*args, **options).products]


def test_a_strip_that_would_take_a_row_of_tiles_is_cut_off():
    assert sizes(136, 4096, 16384, "f4") == [(128, 16384), (8, 16384)]
    assert sizes(16384, 4096, 136, "f4") == [(16384, 128), (8, 16384)]


def test_whole_waves_and_small_products_are_left_whole():
    assert sizes(33 * 128, 4096, 4096, "f4") == [(33 * 128, 4096)]
    assert sizes(136, 64, 136, "f4") == [(136, 136)]


def test_hopper_turns_c_so_that_a_short_side_fits_its_width():
    ((problem, choice),) = schedule_for(288, 4096, 16384, "f2").products
    assert (problem.m, problem.n, problem.c_turned, choice.tile.cols) == (16384, 288, True, 144)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_pieces_are_all_of_c_and_each_fits_a_grid(dtype):
    tall = [(65_535 * rows - 5, 64, 40, "NN") for rows in (32, 64, 128)]
    for m, k, n, layout in drawn_shapes(1, 20) + tall:
        schedule = schedule_for(m, k, n, dtype, layout)
        assert sum(problem.m * problem.n for problem, _ in schedule.products) == m * n
        assert all(np.less_equal(x.grid, MAX_GRID[: len(x.grid)]).all() for x in schedule.launches)


def whole_numbers(m, k, n, dtype):
    random = np.random.default_rng(0)
    shapes = (m, k), (k, n), (m, n), n
    a, b, c, bias = (random.integers(-1, 2, shape).astype(dtype) for shape in shapes)
    return a, b, c, bias, 2 * (a.astype("f4") @ b.astype("f4")) + 3 * c + bias


@pytest.mark.parametrize("shape", [(136, 256, 256), (256, 256, 136)], ids=str)
def test_each_piece_gets_its_share_of_the_ending(shape):
    a, b, out, bias, right = whole_numbers(*shape, SINGLE)
    arrays = {"a": a, "b": b, "out": out, "bias": bias}
    views = [ArraySpec(name, 0, x.shape, x.strides, x.dtype) for name, x in arrays.items()]
    tiny = replace(CARDS["T4"], multiprocessors=1)  # for which so little is worth cutting
    schedule = Schedule(Job(*views, SINGLE, "auto", Ending(alpha=True, beta=True)), tiny)
    assert len(schedule.products) == 2
    values = {name: x.ctypes.data for name, x in arrays.items()} | {"alpha": 2, "beta": 3}
    on_cpu.run(schedule, values)
    assert np.array_equal(out, right)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    "shape", [(136, 2048, 16384), (16384, 2048, 136), (288, 1024, 9000)], ids=str
)
def test_on_the_gpu(shape, dtype):
    a, b, c, bias, right = whole_numbers(*shape, dtype)
    options = {"alpha": 2, "beta": 3, "bias": on_gpu(bias), "epilogue": lambda x: abs(x)}
    out = gemm.matmul(on_gpu(a), on_gpu(b), out=on_gpu(c), **options)
    assert np.array_equal(on_host(out), abs(right))
