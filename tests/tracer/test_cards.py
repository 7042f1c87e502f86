"""`card=` holds a launch to one GPU's limits and instructions."""

import numpy as np
import pytest

import gemm
from gemm._engine import TraceError, execute, trace
from gemm.intrinsics.hopper import sync_pair
from gemm.intrinsics.mma import mma, mma_bfloat16
from tests.tracer.sources import kernel, kinds

KIB = 1024


def with_shared(size):
    return kernel("s = cuda.shared.array(SIZE, uint8)\ns[t] = 7\nx[t] = s[t]", "x", SIZE=size)


@pytest.mark.parametrize(
    ("card", "static", "dynamic", "runs", "points_to_a_card"),
    [
        (None, 48 * KIB, 0, True, False),
        (None, 48 * KIB + 1, 0, False, True),
        (None, 227 * KIB + 1, 0, False, False),
        ("A100", 48 * KIB + 1, 0, False, True),
        ("h100", 227 * KIB, 0, True, False),
        ("H100", 227 * KIB + 1, 0, False, False),
        ("H100", KIB, 47 * KIB, True, False),
        ("H100", KIB, 48 * KIB, False, True),
    ],
)
def test_shared_memory(card, static, dynamic, runs, points_to_a_card):
    report = trace(with_shared(static), card=card)[1, 4, 0, dynamic](np.zeros(4))
    assert (report.ran, kinds(report)) == (runs, [] if runs else ["launch-limit"])
    assert ('card="H100"' in str(report)) == points_to_a_card


def test_execute_holds_a_launch_to_the_portable_limits():
    with pytest.raises(TraceError, match="shared memory"):
        execute(with_shared(100 * KIB), 1, 4, [np.zeros(4)])


def test_an_unknown_card_is_refused_at_once():
    with pytest.raises(ValueError, match="unknown card 'H1000'"):
        trace(with_shared(4), card="H1000")


MMA = "z = uint32(0)\nx[t] = multiply((z, z, z, z), (z, z), (x[t], x[t], x[t], x[t]))[0]"


def test_an_instruction_that_the_card_lacks():
    for card, found in ((None, []), ("A100", []), ("T4", ["compile-error"])):
        report = trace(kernel(MMA, "x", multiply=mma_bfloat16), card=card)[1, 32](
            np.zeros(32, "f4")
        )
        assert kinds(report) == found
    assert "does not exist on the T4" in str(report)


@pytest.mark.parametrize("body", [MMA, "commit_copies()"])
def test_a_t4_runs_the_chapters_instructions(body):
    report = trace(kernel(body, "x", multiply=mma), card="T4")[1, 32](np.zeros(32, "f4"))
    assert not report.findings


def test_hoppers_instructions_are_a_finding_elsewhere():
    report = trace(kernel("sync_pair()", "", sync_pair=sync_pair), card="A100")[1, 32]()
    assert "sync_pair does not exist on the A100" in str(report)


def test_the_kernel_that_an_h100_runs_for_a_large_product():
    plan = gemm.KERNELS["pipelined"].plan(4096, 4096, 4096, card="H100")
    a, b = np.random.default_rng(0).random((2, 32, 32), np.float32)
    c = np.zeros_like(a)
    report = gemm.trace(plan.kernel, card="H100")[(1, 1), plan.block](a, b, c)
    assert not report.findings
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
