"""A loop that runs thread by thread gives the values and the findings that lanes give."""

import math

import numba
import numpy as np
import pytest

from gemm import TraceError, cuda
from gemm._engine import execute, trace
from gemm._engine.checks import running_checks
from gemm._engine.checks.second_run import run_checked
from gemm._engine.run import loops
from gemm._engine.run.engine import kernel_function
from gemm._engine.run.memory import InPlaceBuffer
from gemm._engine.run.scalar import runner, thread
from gemm._engine.tracer.tracing import prepare
from gemm._numba import ON_GPU
from tests.tracer import generated, generated_faults, generated_loops
from tests.tracer.programs import CORRECT
from tests.tracer.sources import cell, kernel


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


@pytest.fixture
def counted(monkeypatch):
    """The instructions of each scalar run."""
    counts, ran_apart = [], loops.LoopWatch.ran_apart

    def counting(self, end, group, instructions):
        counts.append(instructions)
        ran_apart(self, end, group, instructions)

    monkeypatch.setattr(loops.LoopWatch, "ran_apart", counting)
    return counts


@pytest.fixture
def eager(monkeypatch, counted):
    """Go thread by thread at every chance, and change over often."""
    for name, value in dict(FIRST_WAIT=0, LEAST_WAIT=1, WORTHWHILE=0, FUEL=700).items():
        monkeypatch.setattr(runner, name, value)
    return counted


def launched(function, grid, block, *args, shared_bytes=0):
    """The findings of a plain launch, on any machine."""
    engine, launch, refusals = prepare(
        kernel_function(function), grid, block, shared_bytes, args, None, False
    )
    if refusals:
        return refusals
    checks = running_checks(launch, engine.program)
    engine.run(launch, checks, math.inf)
    return [found for check in checks for found in check.findings()]


def in_both_runs(function, block, *args):
    engine, launch, _ = prepare(kernel_function(function), 1, block, 0, args, None, False)
    return run_checked(engine, launch, math.inf, [])[1]


def summary(findings):
    return sorted((one.kind, one.lines, one.array) for one in findings if one.kind != "float64")


@pytest.mark.parametrize("seed", seeds(12, 80))
def test_random_arithmetic_agrees_with_lanes(seed, eager):
    _, function, arguments = generated_loops.example(seed, 6)
    scalar, lanes = arguments(), arguments()
    assert not summary(launched(function, 2, 3, *scalar))
    trace(function)[2, 3](*lanes)
    assert sum(eager)
    for ours, theirs in zip(scalar, lanes, strict=True):
        assert ours.tobytes() == theirs.tobytes(), generated_loops.source(seed)


@pytest.mark.parametrize("seed", seeds(2, 14))
def test_random_arithmetic_agrees_with_the_cpu_compiler(seed, eager):
    work, function, arguments = generated_loops.example(seed, 3)
    scalar, lanes, (n, x, *compiled) = arguments(), arguments(), arguments()
    execute(function, 1, 3, scalar)
    trace(function)[1, 3](*lanes)
    work = numba.njit(error_model="numpy")(work)
    for t in range(3):
        work(t, n, x, np.zeros(4, np.int32), *compiled)
    for ours in (scalar, lanes):
        for got, expected in zip(ours[2:], compiled, strict=True):
            np.testing.assert_array_equal(got, expected, err_msg=generated_loops.source(seed))


@pytest.mark.parametrize("seed", seeds(6, 30))
def test_random_control_flow_agrees_with_lanes(seed, eager, monkeypatch):
    monkeypatch.setattr(runner, "FEW_THREADS", 80)
    function, x, output = generated.example(seed)
    scalar, lanes = output(), output()
    found = launched(function, generated.GRID, generated.BLOCK, x, scalar)
    report = trace(function)[generated.GRID, generated.BLOCK](x, lanes)
    np.testing.assert_array_equal(scalar, lanes, err_msg=generated.source(seed))
    assert summary(found) == summary(report.findings)


@pytest.mark.parametrize("seed", seeds(20, 150))
def test_random_undefined_values_agree_with_lanes(seed, eager):
    source, function = generated_faults.example(seed)
    scalar, lanes = ([np.ones(2), cuda.Out(np.zeros(160, np.int64)), np.zeros(4)] for _ in range(2))
    found = launched(function, 2, 2, *scalar)
    assert sum(eager)
    assert summary(found) == summary(trace(function)[2, 2](*lanes).findings), source
    np.testing.assert_array_equal(scalar[2], lanes[2], err_msg=source)


@pytest.mark.parametrize("name", CORRECT)
def test_learners_programs_agree_with_lanes(name, eager):
    function, x = kernel(CORRECT[name][0]), np.arange(1, 129, dtype=np.float32)
    scalar, lanes = np.zeros((2, 128), np.float32)
    found = launched(function, 2, 64, x.copy(), scalar, shared_bytes=512)
    assert summary(found) == summary(trace(function)[2, 64, 0, 512](x, lanes).findings)
    np.testing.assert_allclose(scalar, lanes, rtol=1e-6)


# Each is the body of a loop over k in range(60), in which the fault comes late.
LATE = {
    "if k == 50: out[0] = i": "race",
    "if k == 50: out[0] = 7": None,
    "if k == 50: out[0] = 7\nif k == 40: out[0] = 7": None,
    "if k > 40: out[0] = k": "race",
    "if k > 40: out[0] = math.nan": None,
    "if k == 40 and i == 0: out[0] = 0\nif k > 40: out[0] = 2": "race",
    "if k == 30 and i == 0: out[1] = 1\nif k == 50 and i == 3: out[3] = out[1]": "race",
    "if k == 50 and t == 0: out[0] += 1": "race",
    "if k == 50: cuda.atomic.add(out, 0, 1)\nif k == 40 and i == 3: x[0] = out[0]": "race",
    "cuda.atomic.add(out, k % 3, 1)\ncuda.atomic.max(out, 3, k)": None,
    "out[i] += x[k % 4]": None,
    "if k == 0: s[t] = 0\ns[t] += k\nif k == 59: out[i] = s[t]": None,
    "if k == 40: s[t] = 0\nif k == 50: out[i] = s[1 - t]": "race",
    "if k == 30: s[t] = 0\nif k == 50: out[i] = s[t + 2]": "uninitialized",
    "if k == 30: own[0] = 1\nif k > 40: out[i] = own[k // 50]": "uninitialized",
    "if k == 30: own[0] = 1\nif k > 40: out[i] = own[0]": None,
    "out[i] = scratch(k < 50)": "uninitialized",
    "out[i] = scratch(True)": None,
    "out[i] = x[k // 10]": "out-of-bounds",
    "row = x.reshape(2, 2)[k // 25]\nout[i] = row[0]": "out-of-bounds",
    "out[i] = x[2 - k // 20 - (k == 55)]": "wrapped-index",
    "out[i] = x[-1 - k % 4] + x[-2:][0]": None,
    "if k == 70: v = 1\nif k == 50: out[i] = v": "undefined",
    "if k == 40: v = 1\nif k == 50: out[i] = v": None,
    "out[i] = chosen(k)": "undefined",
    "out[i] = 1 / (k - 50) + math.log(50 - k) + k % (k - 40) + (1 << k * 2) + 2 ** (30 - k)": None,
    "out[i] = int32(x[i] * 1e30 * (k - 30)) + uint8(-1.0 * k) + math.pow(k - 50.0, 0.5)": None,
    "out[i] = math.erf(k / 30) + math.gamma(k - 50.0) + math.isinf(x[i] / (k - 59))": None,
    "out[i] += (k - 30.5) // 0.7 + float32(k) // float32(0.3)\ncuda.threadfence()": None,
    "a = x if k % 2 == t else out\nfor j, v in enumerate(a[i : i + 1]): out[i] = v + j": None,
    "out[i] += cuda.popc(-k) + cuda.clz(int32(30 - k))": None,
    "out[i] += cuda.ffs(k - 40) + cuda.brev(uint32(k))": None,
    "out[i] += (-1) ** (9 * k - 99) + 3 ** (2 * k) % 5 + math.fabs(math.sqrt(k % 59 + 0.5))": None,
    "z = complex(k, x[i]).conjugate() / (k - 30 + 2j) + k\nout[i] += (z**2 * 1j).real": None,
    "z = np.complex64(complex(k, -3) * 0.5) + complex(1, k)\nout[i] += z.imag + (z == 1)": None,
    "out[i] = abs(complex(3e306 * k, 1.5e308)) > 1e308 + math.fmod(k, 7.0)": None,
    "out[i] = cuda.popc(k) + np.float16(k / 7) + float32(k).view(int32) + (1, 2, 3)[k % 3]": None,
}
HELPERS = """
@cuda.jit(device=True)
def scratch(fill):
    room = cuda.local.array(1, float32)
    if fill:
        room[0] = 1
    return room[0]

@cuda.jit(device=True)
def chosen(k):
    if k != 50:
        v = 1.0
    return v

@cuda.jit(device=True)
def total(row, depth):
    if depth == 0:
        return row[0]
    return total(row, depth - 1) + total(row, depth // 8) * row[depth % 2]

@cuda.jit(device=True)
def deep(depth):
    if depth == 0:
        return depth
    return depth + deep(depth - 1)
"""


def helpers():
    names = cell(HELPERS)
    return {name: names[name] for name in ("scratch", "chosen", "total", "deep")}


@pytest.mark.parametrize(("body", "kind"), LATE.items())
def test_a_fault_late_in_a_loop(body, kind, counted):
    head = (
        "s, own = cuda.shared.array(4, float32), cuda.local.array(2, float32)\nfor k in range(60):"
    )
    function = kernel("\n    ".join([head, *body.split("\n")]), **helpers())
    scalar, lanes = ([np.arange(1.0, 5), np.zeros(4)] for _ in range(2))
    found = launched(function, 2, 2, *scalar)
    assert sum(counted)
    assert {one.kind for one in found} == {kind} - {None}
    assert summary(found) == summary(trace(function)[2, 2](*lanes).findings)
    if kind != "race":
        np.testing.assert_array_equal(scalar, lanes)


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("for k in range(n): out[k] += x[k]", ["uninitialized"]),
        ("for k in range(n): out[k] = x[k]\nfor k in range(n): x[k] = out[k]", []),
        ("for k in range(n - 1): out[k] = 1\nfor k in range(n): x[k] = out[k]", ["uninitialized"]),
        ("s = 0.0\nfor k in range(n): s += out[k]\nx[0] = s", ["uninitialized"]),
        ("s = 0.0\nfor k in range(n): s = s + out[k] if k < n - 9 else 1.0\nx[0] = s", []),
        ("s = out[0]\nv = s\nfor k in range(n): s, v = x[k], s * 2\nx[0] = v", []),
        (
            "s = v = 0.0\nfor k in range(n): v = s; s += out[k] * (k == 0)\nx[0] = v",
            ["uninitialized"],
        ),
    ],
)
def test_unwritten_elements_are_followed_and_stay_quick(body, kinds, counted):
    n = 3000
    found = launched(kernel(body, n=n), 1, 1, np.ones(n), cuda.Out(np.empty(n)))
    assert [one.kind for one in found] == kinds
    assert sum(counted) > 6 * n  # nearly every pass


# Each is the body of a loop that meets a fault, or something like one, in every iteration.
ALWAYS = [
    "out[i] += x[k % 4 - x.size]",
    "out[i] += x[k % 8 - x.size]",
    "out[i] += x[t - 1]",
    "out[i] += x[k % 2 - 2 :][0] + x.reshape(2, 2)[t - 1, k % 2 - 1]",
    "a = x if k % 2 else blank\ncuda.atomic.add(out, i - 5 + (i < 4), a[i - 1] * 0 > 1)",
    "out[i] += s[k % 4]",
    "out[i] += own[k % 2].real",
    "cuda.atomic.add(s, k % 2, 1)\ncuda.atomic.exch(s, 2, 1)",
    "narrow[4 * t] = 1\nwide[2 * t + 1] = k\nout[i] += wide[2 * t] + narrow[4 * t + 3]",
    "out[i] += blank[k % 4]",
    "v = blank[k % 4]\nif v > best: best = v",
    "pair = pair[0] + blank[k % 4], pair[1] + k",
    "v = chosen(50)\nif k < 0: out[i] = v",
    "out[i] += chosen(50)",
    "out[i] += total(x[t:], k % 3 + t)",
    "if k % 50 == 0: print(k, (t, np.float16(k / 3)), 'of', i > 1)",
]


@pytest.mark.parametrize("body", ALWAYS)
def test_a_loop_need_not_stop_in_every_iteration(body, counted, monkeypatch, capsys):
    head = """
s, own = cuda.shared.array(4, int32), cuda.local.array(2, complex128)
narrow, wide = cuda.shared.array(0, float32), cuda.shared.array(0, float64)
best, pair = 0.0, (0.0, 0.0)
for k in range(120):"""
    source = "\n    ".join([head, *body.split("\n")]) + "\nout[i] += best + pair[1]"
    function = kernel(source, "x, blank, out", complex128=numba.complex128, **helpers())

    def outcome():
        args = np.arange(1.0, 5), cuda.Out(np.zeros(4)), np.zeros(4)
        found = launched(function, 2, 2, *args, shared_bytes=32)
        return [one.message for one in found], args[2].tolist(), capsys.readouterr().out

    scalar = outcome()
    assert len(counted) < 5
    assert max(counted) > 4 * 60 * 8
    monkeypatch.setattr(runner, "FEW_THREADS", 0)
    assert scalar == outcome()


@pytest.mark.parametrize("seed", seeds(10, 120))
def test_random_locks_get_the_same_findings_from_only_the_signals_that_matter(seed, monkeypatch):
    source, function = generated_faults.locking(seed)

    def outcome():
        out = np.zeros(64)
        return summary(launched(function, 2, 2, np.zeros(3, np.int32), out)), out.tolist()

    monkeypatch.setattr(runner, "FIRST_WAIT", 1)
    ours = outcome()
    monkeypatch.setattr(thread, "telling", lambda signals: list(range(len(signals))))
    assert ours == outcome(), source


@pytest.mark.parametrize(("grid", "block"), [(1, 1), (2, 2), (1, 8)])
@pytest.mark.parametrize(
    ("lock", "fence", "after", "racy"),
    [
        ("0", "True", "pass", False),
        ("k % 2", "True", "pass", False),
        ("0", "k < 199", "pass", True),
        ("0", "True", "if k == 199: out[0] += 0", True),
        ("i", "True", "if k == 150: out[9] += 1", True),
    ],
)
def test_a_lock_in_every_iteration(grid, block, lock, fence, after, racy, counted):
    body = f"""
        for k in range(200):
            while cuda.atomic.cas(x, {lock}, 0, 1): pass
            cuda.threadfence()
            for _ in range(2): out[{lock}] += 1
            if {fence}: cuda.threadfence()
            cuda.atomic.exch(x, {lock}, 0)
            {after}
    """
    out, threads = np.zeros(10), grid * block
    found = launched(kernel(body), grid, block, np.zeros(8, np.int32), out)
    assert {one.kind for one in found} == ({"race"} if racy and threads > 1 else set())
    assert out[:8].sum() == 400 * threads
    assert 150 * 20 * threads < sum(counted) < 2**18  # nearly every pass, and none spins for long


WAITS = {
    "with a limit on its tries": """
        tries = 0
        while cuda.atomic.cas(x, 0, 0, 1) and tries < 5000: tries += 1
        cuda.threadfence(); out[0] += 1; cuda.threadfence()
        cuda.atomic.exch(x, 0, 0)
    """,
    "that counts in memory": """
        if i == 0:
            out[1] = 1; cuda.threadfence(); cuda.atomic.exch(x, 0, 1)
        while cuda.atomic.add(x, 0, 0) == 0: cuda.atomic.add(x, 1, 1)
        cuda.threadfence(); cuda.atomic.add(out, 0, out[1])
    """,
}


@pytest.mark.parametrize("name", WAITS)
def test_a_wait_gives_way_in_both_runs(name, eager):
    out = np.zeros(2)
    assert not in_both_runs(kernel(WAITS[name]), 4, np.zeros(2, np.int32), out)
    assert out[0] == 4
    assert sum(eager) < 50_000


def test_many_locks_go_thread_by_thread_in_both_runs(counted):
    body = """
        for k in range(300):
            while cuda.atomic.cas(x, (k + i) % 5, 0, 1): pass
            cuda.threadfence(); out[(k + i) % 5] += 1; cuda.threadfence()
            cuda.atomic.exch(x, (k + i) % 5, 0)
    """
    out = np.zeros(5)
    assert not in_both_runs(kernel(body), 4, np.zeros(5, np.int32), out)
    assert out.tolist() == [240] * 5
    assert sum(count > 250 * 20 for count in counted) >= 2
    assert len(counted) < 40


def test_threads_change_over_deep_in_a_recursion(eager):
    out = np.zeros(3)
    body = "for k in range(6): out[i] += deep(190 * ((k + i) % 2))"
    execute(kernel(body, "out", **helpers()), 1, 3, (out,))
    assert out.tolist() == [3 * sum(range(191))] * 3
    with pytest.raises(TraceError, match="more than 200 calls deep"):
        execute(kernel("out[0] = deep(i - 1)", "out", **helpers()), 1, 1, (out,))


@pytest.mark.skipif(ON_GPU, reason="only a launch with no GPU works in place")
def test_a_large_argument_is_saved_only_where_it_is_written(monkeypatch):
    saved, restore = [], InPlaceBuffer.restore

    def counting(self):
        saved.extend(values.nbytes for _, _, values in self._log)
        restore(self)

    monkeypatch.setattr(InPlaceBuffer, "restore", counting)
    out = np.arange(2.0**20)
    function = kernel("for k in range(999): out[3 * k + (k == 998) * 2**20] = -1", "out")
    with pytest.raises(IndexError):
        function[1, 1](out)
    np.testing.assert_array_equal(out, np.arange(2.0**20))
    assert 0 < sum(saved) < 2**16


def test_one_thread_of_a_wide_launch_goes_ahead(counted):
    x, out = np.arange(5000.0), np.zeros(5000)
    body = "if i == 300:\n    for k in range(x.size): out[i] += x[k]\nelif i < 99: out[i] = 1"
    assert not launched(kernel(body), 4, 256, x, out)
    assert (out[300], out.sum()) == (x.sum(), x.sum() + 99)
    assert sum(counted) > 5000


def test_prints_keep_the_order_of_the_passes(capsys):
    execute(kernel("for k in range(90):\n    if k % 30 == 29: print(k, t)", ""), 1, 2, ())
    assert capsys.readouterr().out.split("\n")[:-1] == [
        f"{k} {t}" for k in (29, 59, 89) for t in "01"
    ]


def test_prints_keep_their_order_after_inner_loops_of_any_length(capsys):
    body = """
        for k in range(40):
            for j in range((k + t) % 3): print(k, j, t)
            print(k, t)
    """
    execute(kernel(body, ""), 1, 3, ())
    assert capsys.readouterr().out == trace(kernel(body, ""))[1, 3]().printed


def test_a_loop_that_python_cannot_nest_is_printed_flat(counted):
    nest = "".join(
        f"{' ' * depth}for k{depth} in range({1 + 39 * (depth == 0)}):\n" for depth in range(19)
    )
    out = np.zeros(1)
    execute(kernel(f"{nest}{' ' * 19}out[0] += 1 / (k0 + 1) * (k0 + 1)", "out"), 1, 1, (out,))
    assert round(out[0]) == 40
    assert max(counted) > 1000


ENDLESS = [
    "k = i\nwhile k < x.size:\n    out[i] += 1\n    k -= 1",
    "k = 0\nwhile k != 7:\n    k += 2",
    "v = x[i]\nwhile v > 0:\n    v = math.sin(v) + 2 + v",
    "k = 0\nwhile k >= 0:\n    for j in range(50): out[i] += j\n    k += 1",
    "k = 0\nwhile k >= 0:\n    cuda.syncthreads()\n    k += 1",
    "k = 0\nwhile out[i] < 5:\n    out[i] -= 1",
    "k = 0\nwhile out[0] == 0:\n    k += 1",
    "k = 0\nwhile i == x.size - 1 or k < 5:\n    k += 1",
]


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(loops, "MAX_WORK", 2**16)
    monkeypatch.setattr(loops, "LOOK_AHEAD_AT", 2**13)
    monkeypatch.setattr(runner, "FUEL", 2**11)


@pytest.mark.parametrize(("grid", "block"), [(1, 1), (1, 8), (8, 128)])
@pytest.mark.parametrize("body", ENDLESS)
@pytest.mark.usefixtures("low_limit")
def test_an_endless_loop_ends_in_an_error_that_names_it(body, grid, block):
    x, out = np.ones(grid * block), np.zeros(grid * block)
    with pytest.raises(TraceError, match=r"(?s)^line 5 of kernel: .*never ends.*\n    while "):
        launched(kernel(body), grid, block, x, out)
    assert not out.any()


@pytest.mark.parametrize("block", [1, 128])
@pytest.mark.usefixtures("low_limit")
def test_the_limit_is_for_each_while_loop_alone(block):
    body = """
        for _ in range(200):
            k = 0
            while k < 9 + 90 // cuda.blockDim.x:
                k += 1
                out[i] += 1
    """
    out = np.zeros(block)
    execute(kernel(body, "out"), 1, block, (out,))
    assert (out == 200 * (9 + 90 // block)).all()


@pytest.mark.usefixtures("low_limit")
def test_a_wide_loop_that_is_only_long_runs_to_its_end():
    out = np.zeros(1024)
    execute(kernel("k = 0\nwhile k < 900:\n    out[i] += 1\n    k += 1", "out"), 4, 256, (out,))
    assert (out == 900).all()


def test_a_thread_that_counts_its_tries_still_gives_way():
    body = """
        tries = 0
        if t == 0:
            while out[0] == 0:
                tries += 1
            out[1] = tries > 0
        else:
            out[0] = 1
    """
    out = np.zeros(2)
    execute(kernel(body, "out"), 1, 2, (out,))
    assert out.tolist() == [1, 1]
