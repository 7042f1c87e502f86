import numpy as np
import pytest

import gemm
from gemm import cuda
from gemm._engine.debugger import stepper, steps
from tests.debugger.kernels import line, numbers, racy, tiled, tiled_run


def at(run, kernel, text):
    return [step for step in run.steps if step.line == line(kernel, text)]


def test_a_step_holds_the_state_after_its_statement_in_the_chosen_block():
    run, a, b, c = tiled_run(block=(1, 0))
    np.testing.assert_allclose(c, a @ b, rtol=1e-6)
    (cleared,) = at(run, tiled, "total = ")
    assert cleared.variables["total"].tolist() == [0] * 16
    assert cleared.variables["col"].tolist() == [4, 5, 6, 7] * 4
    first, second = at(run, tiled, "tile_a[ty, tx] =")
    assert np.array_equal(first.arrays["tile_a"], a[:4, :4])
    assert np.array_equal(second.arrays["tile_a"], a[:4, 4:])
    assert first.arrays["tile_b"].mask.all()
    assert np.array_equal(
        at(run, tiled, "+=")[0].variables["total"], np.outer(a[:4, 0], b[0, 4:]).ravel()
    )
    assert np.array_equal(run.steps[-1].variables["total"], c[:4, 4:].ravel())
    assert sum(step.barrier for step in run.steps) == 4
    assert repr(run) == "tiled[(2, 2), (4, 4)]: no findings; 35 steps of block (1, 0)"


@cuda.jit(device=True)
def twice(value):
    result = 2 * value
    return result


@cuda.jit
def branching(x, out):
    t = cuda.threadIdx.x
    unused = t + 10  # noqa: F841
    if t % 2:
        odd = twice(x[t])
        out[t] = odd


def test_idle_threads_dead_variables_and_device_functions():
    x = numbers(4)
    run = gemm.debug(branching)[1, 4](x, np.zeros(4))
    last = run.steps[-1]
    assert last.active.tolist() == [False, True, False, True]
    assert last.variables["unused"].tolist() == [10, 11, 12, 13]
    assert last.variables["odd"].tolist() == [None, 2 * x[1], None, 2 * x[3]]
    assert "result" not in last.variables
    assert at(run, twice, "result =")[0].variables["result"][1] == 2 * x[1]
    assert ["odd" in step.variables for step in at(run, branching, "odd =")] == [False, True]


def test_a_local_array_has_a_row_for_each_thread():
    x = numbers(8)
    kept = gemm.debug(racy)[1, 8](x, np.zeros(8)).steps[-1].variables["kept"]
    assert kept.tolist() == [[None, value] for value in x]


@cuda.jit
def tickets(counter, out):
    mine = cuda.atomic.add(counter, 0, 1)
    out[mine] = cuda.grid(1)


def test_a_block_sees_what_other_blocks_did_and_the_arguments_change_once():
    counter = np.zeros(1, np.int32)
    run = gemm.debug(tickets, block=2)[3, 2](counter, np.zeros(6))
    assert run.steps[0].variables["mine"].tolist() == [4, 5]
    assert counter[0] == 6


def test_later_changes_to_the_arguments_do_not_reach_the_run():
    run, a, *_ = tiled_run()
    first = a[:4, 4:].copy()
    a[:] = 0
    assert np.array_equal(run.steps[-1].arrays["tile_a"], first)


def test_a_long_run_says_where_it_was_cut_short(monkeypatch):
    monkeypatch.setattr(steps, "MOST_STEPS", 10)
    run, *_ = tiled_run()
    assert (len(run.steps), run.cut_short) == (10, True)
    assert "Cut short after step 9, at line" in run._repr_html_()


@cuda.jit
def wandering(x):
    value = x[cuda.threadIdx.x]
    for _ in range(150):
        value = value * 1.37 % 1
    x[cuda.threadIdx.x] = value


def test_the_output_stays_under_a_megabyte():
    page = gemm.debug(wandering)[1, 1024](numbers(1024))._repr_html_()
    assert stepper.MOST_BYTES / 2 < len(page.encode()) < 950_000
    assert "to keep this output under 1 MB. run.steps has 303." in page


def test_the_users_text_stays_text():
    page = gemm.debug(racy)[1, 8](numbers(8), np.zeros(8))._repr_html_()
    assert page.count("</script>") == 1
    assert "<img" not in page


def test_a_launch_that_cannot_run_has_its_finding_and_no_steps():
    run = gemm.debug(racy)[1, 2048](numbers(8), np.zeros(8))
    assert run.steps == []
    assert "launch-limit" in run._repr_html_()
    with pytest.raises(gemm.TraceError, match="did not run"):
        run.explain("out", 0)


@pytest.mark.parametrize("block", [-1, 1.5, (0, 0, 0, 0), (2, 0)])
def test_a_block_that_is_not_there_is_refused(block):
    with pytest.raises(ValueError, match="block"):
        tiled_run(block=block)


def test_a_launch_with_no_sizes_is_told_of_debug_and_not_of_trace():
    debugged = gemm.debug(racy)
    assert repr(debugged) == "<gemm.debug(racy)>"
    with pytest.raises(TypeError, match=r"gemm\.debug\(kernel\)\[grid, block\]"):
        debugged(numbers(8), np.zeros(8))
    with pytest.raises(AttributeError, match=r"gemm\.debug\(kernel\) has no `forall`"):
        debugged.forall(8)
