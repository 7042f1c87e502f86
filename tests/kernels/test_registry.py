"""What `matmul` picks, and the launches that it makes of that."""

from dataclasses import asdict, replace

import numpy as np
import pytest

import gemm
from gemm._matmul.schedule import Job, Schedule
from gemm._numba.device import UnderCuda12
from gemm.bench.sweeps import SHAPES
from gemm.hardware import CARDS, MAX_GRID, PORTABLE_SHARED_BYTES
from gemm.kernels.tuned import model, tuning
from gemm.kernels.tuned.problem import Ending
from tests.kernels.tiles import H100, schedule_for, view

T4, A100, GEFORCE = CARDS["T4"], CARDS["A100"], CARDS["RTX 4090"]
BLACKWELL = replace(GEFORCE, capability=(12, 0), multiprocessors=170)
OLD_H100 = UnderCuda12(**asdict(H100))


def names(schedule):
    return [launch.kernel.py_func.__name__.removesuffix("_gemm") for launch in schedule.launches]


def choice(*args, **options):
    """For all of C, or for most of it."""
    return schedule_for(*args, **options).products[0][1]


def test_the_ladder_is_in_order():
    names = ["naive", "tiled", "register_tiled", "pipelined", "tensor_core", "hopper", "emulated"]
    assert list(gemm.KERNELS) == names


@pytest.mark.parametrize(
    ("dtype", "card", "name"),
    [
        ("float32", H100, "pipelined"),
        ("float64", H100, "tensor_core"),
        ("float64", A100, "tensor_core"),
        ("float64", GEFORCE, "register_tiled"),
        ("float16", T4, "tensor_core"),
        ("bfloat16", T4, "pipelined"),
        ("float16", replace(T4, name="NVIDIA GeForce GTX 1650"), "pipelined"),
        ("float16", replace(T4, name="NVIDIA T400"), "pipelined"),
        ("float64", replace(GEFORCE, capability=(10, 3)), "register_tiled"),
        ("bfloat16", A100, "tensor_core"),
        ("float16", H100, "hopper"),
        ("float16", OLD_H100, "tensor_core"),
        ("float16", BLACKWELL, "tensor_core"),
    ],
)
def test_auto_chooses_by_dtype_and_card(dtype, card, name):
    assert names(schedule_for(4096, 4096, 4096, dtype, card=card))[0] == name


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("layout", ["NN", "NT", "TN", "TT"])
def test_transposed_factors_are_read_in_place(dtype, layout):
    schedule = schedule_for(2048, 2048, 2048, dtype, layout)
    assert (len(schedule.launches), schedule.workspace) == (1, 0)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_small_c_splits_its_k_and_a_vector_gets_its_own_kernel(dtype):
    assert choice(64, 10**6, 64, dtype, "TN").parts >= 128
    assert names(schedule_for(1, 4096, 4096, dtype, "NT"))[0] == "thin"
    assert names(schedule_for(4096, 4096, 1, dtype))[0] == "thin"


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_no_running_sum_is_too_long(dtype):
    k, longest = 300_000, tuning.LONGEST_SUM[np.dtype(dtype).itemsize]
    for _, each in schedule_for(8192, k, 8192, dtype).products:
        assert model.part_length(k, each.parts, model.phase_depth(each.tile)) <= longest
    assert choice(8192, k, 8192, "f4", has_room=False).tile.stretch


@pytest.mark.parametrize("card", [T4, A100, GEFORCE, H100, OLD_H100], ids=lambda card: card.name)
def test_with_no_room_no_product_takes_a_workspace(card):
    for *shape, layout in SHAPES:
        for dtype in ("f2", "f4", "f8"):
            assert schedule_for(*shape, dtype, layout, card, has_room=False).workspace == 0


def test_under_cuda_12_a_hopper_gets_only_kernels_that_link():
    with pytest.raises(ValueError, match="needs CUDA 13"):
        gemm.KERNELS["hopper"].require_card(OLD_H100)
    assert choice(4096, 4096, 4096, "f8", card=OLD_H100).tile.shared_bytes <= PORTABLE_SHARED_BYTES
    assert names(schedule_for(512, 512, 512, "f4", card=OLD_H100, kernel="emulated")) == [
        "emulated"
    ]


def batched(left, right, result):
    views = (view(*each, "f4") for each in [("a", left), ("b", right), ("out", result)])
    return Schedule(Job(*views, None, np.dtype("f4"), "auto", Ending()), H100)


def test_a_batch_is_one_launch_and_one_b_makes_it_one_product():
    assert len(batched((8, 1, 4, 256, 64), (16, 1, 64, 256), (8, 16, 4, 256, 256)).launches) == 1
    ((problem, _),) = batched((8, 16, 256, 64), (64, 32), (8, 16, 256, 32)).products
    assert (problem.batch, problem.m) == (1, 8 * 16 * 256)


def test_what_no_grid_can_hold_is_cut_up():
    tall, many = schedule_for(2**26, 64, 64, "f4"), batched(*[(200_000, 8, 8)] * 3)
    assert sum(problem.m for problem, _ in tall.products) == 2**26
    assert sum(problem.batch for problem, _ in many.products) == 200_000
    assert all(np.less_equal(x.grid, MAX_GRID).all() for x in tall.launches + many.launches)


def test_small_products_get_small_tiles():
    areas = [np.prod(gemm.KERNELS["pipelined"].plan(n, n, n).tile) for n in (128, 1024, 8192)]
    assert areas[0] < areas[1] < areas[2]


def test_a_plan_covers_c_with_x_across_the_columns():
    plan = gemm.KERNELS["tiled"].plan(17, 5, 40)
    assert (plan.grid, plan.block, plan.kernel) == ((3, 2), (16, 16), gemm.kernels.tiled_gemm)


def test_a_t4_gets_tiles_of_which_it_holds_two_and_no_instruction_that_it_lacks():
    for *shape, layout in SHAPES:
        assert 2 * choice(*shape, "f2", layout, T4).tile.shared_bytes <= T4.sm.shared_bytes
    with pytest.raises(ValueError, match=r"8\.0 or more for float64"):
        gemm.KERNELS["tensor_core"].require_card(T4, np.dtype("f8"))


def test_the_card_says_how_many_blocks_an_sm_holds():
    tile = gemm.kernels.Tiling(64, 128, 16, 8, 8)  # 25 KiB, and 128 threads
    assert [model.resident_blocks(card, tile, 160) for card in (T4, H100)] == [2, 3]


def test_an_unaligned_factor_is_copied_only_if_it_is_used_often():
    assert choice(99, 14994, 4560, "f2", "NT").copies[1] is False
    assert choice(300, 301, 302, "f4").copies == (False, False)
    for dtype in ("f2", "f4"):
        assert choice(8191, 2047, 8191, dtype, "NT").copies == (True, True)
