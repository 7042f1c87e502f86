"""Every tile, with transposed factors, a batch, a split K and a bias."""

import numpy as np
import pytest

import gemm
from gemm._matmul import on_cpu
from gemm._numba.device import current_card
from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.problem import SINGLE
from tests.kernels.tiles import CASES, H100, Case, expected, schedule_case
from tests.multiply.sanitize import check_case


def traced(kernel, grid, block, arguments):
    report = gemm.trace(kernel, card=H100)[grid, block](*arguments)
    assert not report.findings, str(report)


def on_the_tracer():
    """A fifth of them is quick enough to run each time."""
    for i, case in enumerate(case for case in CASES if not isinstance(case.tile, Ring)):
        yield pytest.param(case, id=str(case), marks=[] if i % 5 == 4 else pytest.mark.slow)


@pytest.mark.parametrize("case", list(on_the_tracer()))
def test_traced_with_no_finding(case):
    a, b, bias = case.arrays(136)
    out = np.full_like(expected(a, b, bias), np.nan, order="C")
    on_cpu.run(*schedule_case(case, a, b, out, bias), traced)
    assert np.array_equal(out, expected(a, b, bias))


@pytest.mark.parametrize("layout", ["NN", "TT"])
def test_the_pieces_that_hopper_gets_add_up_to_the_scaled_factors(layout):
    case = Case(Ring(64, 64), SINGLE, layout, 1, aligned=layout == "NN")
    a, b, bias = case.arrays(72)
    for factor in (a, b):
        factor[...] = np.random.default_rng(0).standard_normal(factor.shape)
    schedule, values = schedule_case(case, a, b, expected(a, b, bias), bias)
    schedule.launches.pop()  # the product, which only a GPU runs
    made = []

    def keeping(kernel, grid, block, arguments):
        traced(kernel, grid, block, arguments)
        made.append(arguments[-1][0, 0].copy())

    on_cpu.run(schedule, values, keeping)
    for lines, pieces, along_k in [(a, made[2], layout == "NN"), (b.mT, made[5], layout == "TT")]:
        pieces = (pieces if along_k else pieces.mT)[:, : lines.shape[1]].astype("f8")
        sums = pieces.reshape(*lines.shape[:2], -1, 2, 32).sum(axis=3).reshape(*lines.shape[:2], -1)
        scaled = np.ldexp(lines, 15 - np.frexp(abs(lines).max(axis=2, keepdims=True))[1])
        padded = np.pad(scaled, [(0, 0), (0, 0), (0, 96 - lines.shape[2])])
        np.testing.assert_allclose(sums, padded, rtol=2**-22, atol=2**-25)


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES, ids=str)
def test_on_the_gpu(case):
    if not case.runs_on(current_card()):
        pytest.skip("needs a GPU of another compute capability")
    check_case(case)
