"""The values given by vectors, recursion, `fastmath` and other less common parts of a kernel."""

import contextlib
import math
import textwrap

import numpy as np
import pytest

import gemm
from gemm._engine import TraceError, trace
from gemm._engine.run.scalar import runner
from tests.tracer.sources import cell, kernel, kinds, run

HELPERS = cell("""
    @cuda.jit(device=True)
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    @cuda.jit("int32(int64, int64)", device=True)
    def gcd(a, b):
        if b == 0:
            return a
        return gcd(b, a % b)

    @cuda.jit(device=True)
    def total(a):
        if len(a) == 1:
            return a[0]
        return total(a[: len(a) // 2]) + total(a=a[len(a) // 2 :])

    @cuda.jit(device=True)
    def count_calls(out, i, n):
        out[i] += 1
        for j in range(n):
            count_calls(out, i, j)

    @cuda.jit(device=True)
    def endless(n):
        return 0 if n < 0 else endless(n + 1)

    @cuda.jit(device=True)
    def if_odd(n):
        if n % 2:
            return n

    @cuda.jit(device=True)
    def swapped(v):
        return cuda.float2(v.y, v.x)
""")
MATCH = """
match i:
    case 0:
        out[i] = 10
    case 1 | 2 as n:
        out[i] = 20 + n
    case n if n > 5:
        out[i] = -n
    case _:
        out[i] = 1
"""
# Each runs on 8 threads, with x = 1, 2, ... 8.
PROGRAMS = {
    "out[i] = fibonacci(i + 3)": [2, 3, 5, 8, 13, 21, 34, 55],
    "out[i] = fibonacci(int64(5)) + gcd(12, i)": [17, 6, 7, 8, 9, 6, 11, 6],
    "out[i] = total(x[: i + 1])": np.arange(1, 9).cumsum(),
    "count_calls(out, i, i % 5)": [1, 2, 4, 8, 16, 1, 2, 4],
    MATCH: [10, 21, 22, 1, 1, 1, -6, -7],
    "v = if_odd(i)\nout[i] = -1 if v is None else v": [-1, 1, -1, 3, -1, 5, -1, 7],
    "b = None\nfor v in x[:i]:\n  if b is None or v > b: b = v\nif i: out[i] = b": range(8),
    "out[i] = swapped(cuda.float32x2(i, x[i])).x": range(1, 9),
    "v = cuda.uchar4(cuda.uint8x2(i, 255 + i), 1, 2)\nout[i] = v.y + v.w": [257, *range(2, 9)],
    "out[i] = (i // 3, i % 3) < (1, 2)": [1, 1, 1, 1, 1, 0, 0, 0],
    "out[i] = (i % 2, i // 2) in ((0, 1), (1, 3))": [0, 0, 1, 0, 0, 0, 0, 1],
    "for (r, c), v in np.ndenumerate(x.reshape(2, 4)):\n  out[i] += v * (r == 1 and c == i)": [
        5,
        6,
        7,
        8,
        0,
        0,
        0,
        0,
    ],
    "out[i] = np.searchsorted(x, i) + 10 * np.searchsorted(x, i, side='right')": [
        0,
        *range(10, 77, 11),
    ],
    "out[i] = np.count_nonzero(x[:i]) + np.size(x)": range(8, 16),
    "if i == 0: np.maximum(x, 3, out)": [3, 3, 3, 4, 5, 6, 7, 8],
    "if i == 0: np.log2(x[3:4], out)": [2] * 8,
}


@pytest.mark.parametrize("body", PROGRAMS)
def test_values(body):
    report, out = run(body, 2, 4, **HELPERS)
    assert (report.faults, out.tolist()) == ([], list(PROGRAMS[body]))


@pytest.mark.parametrize("body", [body for body in PROGRAMS if "out)" not in body])
def test_values_in_a_loop_that_runs_thread_by_thread(body, monkeypatch):
    for name, value in dict(FIRST_WAIT=0, LEAST_WAIT=1, WORTHWHILE=0, FUEL=700).items():
        monkeypatch.setattr(runner, name, value)
    loop = "for _ in range(4):\n" + textwrap.indent(f"out[i] = 0\n{body}", "  ")
    x, out = np.arange(1, 9, dtype=np.float32), np.zeros(8, np.float32)
    kernel(loop, **HELPERS)[2, 4](x, out)
    assert out.tolist() == list(PROGRAMS[body])


@pytest.mark.parametrize(
    ("body", "words"),
    [("out[i] = endless(i)", "more than 200 calls deep"), ("out[i] = if_odd(i)", "is None")],
)
def test_what_would_crash_a_thread_is_an_error(body, words):
    with pytest.raises(TraceError, match=words):
        run(body, **HELPERS)


def test_a_kernel_with_a_vector_is_checked():
    racy = kernel("pair = cuda.float32x2(1, 2)\nx[0] += pair.x", "x")
    with pytest.warns(gemm.KernelWarning, match="race"):
        racy[1, 64](np.zeros(1, np.float32))


def test_threads_that_recurse_to_different_depths_keep_a_short_stack():
    assert run("out[i] = fibonacci(i)", block=15, **HELPERS)[1][-1] == 377


def test_a_recursive_function_is_checked():
    assert kinds(run("count_calls(out, 0, i % 3)", **HELPERS)[0]) == ["race"]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("erfinv(math.erf(-0.7))", -0.7),
        ("erfinv(math.erf(1e-9)) * 1e9", 1),
        ("normcdfinv(cuda.libdevice.normcdf(1.5))", 1.5),
        ("sinpi(1.5) + cuda.libdevice.cospi(-1.0) + 1e20 * cuda.libdevice.cospi(0.5)", -2),
        ("round(-2.5)", -3),
        ("tgamma(5.0)", 24),
        ("sincos(0.3)[1]", math.cos(0.3)),
        ("saturatef(7)", 1),
        ("float_as_int(1)", 0x3F800000),
        ("float2int_rd(-0.5)", -1),
        ("mulhi(1 << 30, -12)", -3),
        ("clz(1)", 31),
        ("fast_powf(-2, 2)", math.nan),
    ],
)
def test_libdevice(call, expected):
    _, out = run(f"out[i] = cuda.libdevice.{call}", block=1, dtype=np.float64)
    assert out[0] == pytest.approx(expected, rel=1e-12, nan_ok=True)


FAST = """
    @cuda.jit(device=True)
    def exact(a, b):
        return a**b

    @cuda.jit(device=True, inline="always")
    def pasted(a, b):
        return a**b

    @cuda.jit(device=True, fastmath=True)
    def fast(a, b):
        return a**b

    @cuda.jit(fastmath={flags})
    def kernel(x, y):
        x[0] = {expression}
"""


# Each agrees with the PTX: `lg2` and `ex2` for a NaN, `div.approx` for a 0.
@pytest.mark.parametrize(
    ("flags", "expression", "expected"),
    [
        (True, "math.pow(x[0], y)", math.nan),
        ({"nsz"}, "x[0] ** y", math.nan),
        (True, "pow(x[0] - x[0], y - y)", math.nan),
        (True, "pasted(x[0], y)", math.nan),
        (False, "fast(x[0], y)", math.nan),
        (True, "float32(3e38) / float32(2e38)", 0),
        (True, "float32(1e-40) / float32(1e-30)", 0),
        (True, "x[0] / float32(1e-40) / float32(1e30)", -math.inf),
        (True, "float32(1e-30) / float32(1e10)", 0),
        (True, "float32(1e-40) ** float32(0.5)", 0),
        (True, "math.sqrt(float32(1e-40))", 0),
        (True, "math.log(float32(1e-40))", -math.inf),
        (True, "math.exp(float32(-95))", 0),
        (False, "float32(1e-40) / float32(1e-40)", 1),
        (False, "x[0] ** y", 4),
        (True, "exact(x[0], y)", 4),
        (True, "y**y / -x[0]", 2),
        (True, "x[0] ** 2 + x[0] ** 2.0 + math.pow(x[0], 2)", 12),
    ],
)
def test_fastmath(flags, expression, expected):
    function = cell(FAST.format(flags=flags, expression=expression))["kernel"]
    for launch in (function, trace(function)):
        x = np.array([-2], np.float32)
        launch[1, 1](x, np.float32(2))
        np.testing.assert_equal(x[0], expected)


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = fibonacci(i)",
        MATCH,
        "out[i] = if_odd(2 * i + 1) + swapped(cuda.float2(x[i], 1)).y",
    ],
)
def test_they_can_be_profiled_and_debugged(body):
    function, x = kernel(body, **HELPERS), np.ones(8, np.float32)
    assert "out[7]" in str(gemm.debug(function)[1, 8](x, x.copy()).explain("out", 7))
    refused = pytest.raises(TraceError, match="calls itself")
    with refused if "fibonacci" in body else contextlib.nullcontext():
        assert gemm.profile(function, card="H100")[1, 8](x, x.copy()).seconds > 0


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_fast_sine_loses_accuracy_far_from_zero(name):
    function = cell(FAST.format(flags=True, expression=f"math.{name}(y)"))["kernel"]

    def worst(start):
        errors, x = [], np.zeros(1, np.float32)
        for angle in start + np.linspace(-3, 3, 40, dtype=np.float32):
            function[1, 1](x, angle)
            errors.append(abs(x[0] - getattr(math, name)(angle)))
        return max(errors)

    # The first two are within the bounds that PTX gives for `sin.approx`.
    assert worst(0) < 2**-20.5
    assert worst(310) < 2**-14.7
    assert worst(1e6) > 0.01
