"""Locks and flags whose faults one run in lock step does not show, and their right twins."""

import warnings

import numpy as np
import pytest

import gemm
from gemm import cuda
from gemm._engine import trace
from gemm._engine.checks import access_log, second_run
from gemm._engine.run import engine
from tests.tracer.sources import cell, kernel, kinds

HEAD = "b, blocks, n = cuda.blockIdx.x, cuda.gridDim.x, cuda.gridsize(1)\n"
HELPERS = """
@cuda.jit(device=True)
def lock(flags, k):
    while cuda.atomic.cas(flags, k, 0, 1):
        pass
    cuda.threadfence()

@cuda.jit(device=True)
def unlock(flags, k):
    cuda.threadfence()
    cuda.atomic.exch(flags, k, 0)

@cuda.jit(device=True)
def signal(flags, k):
    cuda.threadfence()
    cuda.atomic.add(flags, k, 1)

@cuda.jit(device=True)
def wait(flags, k, count):
    while cuda.atomic.add(flags, k, 0) < count:
        pass
    cuda.threadfence()

@cuda.jit(device=True)
def barrier(flags, count):
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        signal(flags, 0)
        wait(flags, 0, count)
    cuda.syncthreads()
"""
COUNT = "lock(flags, 0)\nout[0] += 1\nmine = out[0]\nunlock(flags, 0)\n"
LOOK_BACK = """
s = cuda.shared.array(1, int32)
if t == 0:
    s[0] = cuda.atomic.add(flags, 0, 1)
cuda.syncthreads()
tile = s[0]
if t == 0:
    out[1 + 2 * tile] = 1
    signal(flags, 1 + tile)
    total, j = 0, tile - 1
    while j >= 0:
        state = cuda.atomic.add(flags, 1 + j, 0)
        {}
        cuda.threadfence()
        total += out[2 + 2 * j] if state == 2 else out[1 + 2 * j]
        j = -1 if state == 2 else j - 1
    out[2 + 2 * tile] = total + 1
    signal(flags, 1 + tile)
"""
# A body with a gap, what is right there, and what is wrong.
TWINS = {
    "written before the lock, read after it": (
        f"if i == 0: out[1] = 5\n{COUNT}if {{}}: out[2] = out[1]",
        "mine == n",
        "i == n - 1",
    ),
    "the same between any two threads": (
        f"if i == 5: out[1] = 5\n{COUNT}if {{}}: out[2] = out[1]",
        "mine == n",
        "i == 6",
    ),
    "zeroed by the first thread, outside the lock": (
        f"if i == 0: out[0] = 0\n{{}}\n{COUNT}",
        "cuda.cg.this_grid().sync()",
        "",
    ),
    "the total read by the last thread": (
        f"{COUNT}if {{}}: out[1] = out[0]",
        "mine == n",
        "i == n - 1",
    ),
    "a lock taken on two lines": (
        "if b == 1:\n  if t == 3: out[1] = 5\n  lock(flags, 0)\n  out[0] += 1\n  unlock(flags, 0)\n"
        "if i == 0:\n  lock(flags, 0)\n  all_in = out[0] == cuda.blockDim.x\n  unlock(flags, 0)\n"
        "  if {}: out[2] = out[1]",
        "all_in",
        "True",
    ),
    "two locks for one element": (
        "if i == 0:\n  lock(flags, 1)\n  out[1] += 1\n  unlock(flags, 1)\n"
        f"{COUNT}if i == n - 1:\n  k = {{}}\n  lock(flags, k)\n  out[1] += 1\n  unlock(flags, k)",
        "1",
        "2",
    ),
    "read whatever the flag says": (
        "if i == n - 1:\n  out[0] = 1\n  signal(flags, 0)\n"
        "if i == 0:\n  if cuda.atomic.add(flags, 0, 0): out[1] = out[0]\n  else: out[1] = {}",
        "-1",
        "-out[0]",
    ),
    "a wait that is only an if": (
        "if b == 0:\n  out[t] = 1\n  cuda.threadfence()\n  cuda.syncthreads()\n"
        "  if t == 0: cuda.atomic.exch(flags, 0, 1)\nelse:\n"
        "  {} cuda.atomic.add(flags, 0, 0) == 0: cuda.nanosleep(9)\n  out[i] = out[t]",
        "while",
        "if",
    ),
    "a wait that gives up": (
        "if i == 0:\n  out[0] = 1\n  signal(flags, 0)\nif i == n - 1:\n  for k in range(20):\n"
        "    if cuda.atomic.add(flags, 0, 0): break\n  else: {}\n  out[1] = out[0]",
        "return",
        "out[2] = 1",
    ),
    "no fence, and the consumer comes first": (
        "if i == 0:\n  if cuda.atomic.add(flags, 0, 0): out[1] = out[0]\n"
        "if i == n - 1:\n  out[0] = 1\n  {}\n  cuda.atomic.exch(flags, 0, 1)",
        "cuda.threadfence()",
        "pass",
    ),
    "the first ticket taken for block 0's": (
        "if t == 0:\n  out[1 + b] = 1\n  cuda.threadfence()\n"
        "  if cuda.atomic.add(flags, 0, 1) {}: cuda.atomic.add(out, 0, out[1])",
        "== blocks - 1",
        "> 0",
    ),
    "a slot taken for the thread's own number": (
        "k = cuda.atomic.add(flags, 0, 1)\nout[k] = 1\nout[n + i] = out[{}]",
        "k",
        "i",
    ),
    "a barrier that counts one too few": (
        "out[i] = 1\nbarrier(flags, {})\nout[n + i] = out[n - 1 - i]",
        "blocks",
        "blocks - 1",
    ),
    "the same, and only block 0 reads": (
        "if t == 0: out[1 + b] = 1\nbarrier(flags, {})\n"
        "if i == 0: out[0] = out[1 : 1 + blocks].sum()",
        "blocks",
        "blocks - 1",
    ),
    "the same, and only the last block reads": (
        "if t == 0: out[1 + b] = 1\nbarrier(flags, {})\n"
        "if i == n - 1: out[0] = out[1 : 1 + blocks].sum()",
        "blocks",
        "blocks - 1",
    ),
    "a barrier whose count is never reset": (
        "for k in range(4):\n  out[k % 2 * n + i] = out[(1 - k % 2) * n + n - 1 - i] + 1\n"
        "  barrier(flags, {})",
        "(k + 1) * blocks",
        "blocks",
    ),
    "a wait that counts its passes": (
        "out[i] = 1\ncuda.syncthreads()\nif t == 0:\n  signal(flags, 0)\n"
        "  while cuda.atomic.add(flags, 0, 0) < {}: out[2 * n + b] += 1\n"
        "cuda.syncthreads()\nout[n + i] = out[n - 1 - i]",
        "blocks",
        "1",
    ),
    "a look-back that does not wait": (LOOK_BACK, "if state == 0: continue", ""),
    "one reader of many gives no fence": (
        "v = out[0]\nif {}: cuda.threadfence()\n"
        "if cuda.atomic.add(flags, 0, 1) == n - 1: out[0] = v + 1",
        "True",
        "i != 11",
    ),
    "one block of many is not waited for": (
        "v = out[0]\ncuda.syncthreads()\nleft_out = {}\n"
        "if t == 0 and b != left_out: signal(flags, 0)\n"
        "if i == 0:\n  wait(flags, 0, blocks - (left_out >= 0))\n  out[0] = v + 1",
        "-1",
        "2",
    ),
    "one atomic of many gives no fence": (
        "cuda.atomic.add(out, 0, 1)\nif {}: cuda.threadfence()\n"
        "cuda.atomic.add(flags, 0, 1)\nwait(flags, 0, n)\nout[1 + i] = out[0]",
        "True",
        "i != 11",
    ),
    "one equal write of many gives no fence": (
        "out[0] = 1\nif {}: cuda.threadfence()\n"
        "if cuda.atomic.add(flags, 0, 1) == n - 1: out[1] = out[0]",
        "True",
        "i != 11",
    ),
    "a syncwarp that leaves the writer out": (
        "if t == 2: out[b] = 1\nif t < {0}: cuda.syncwarp((1 << {0}) - 1)\n"
        "if t == 0:\n  cuda.threadfence()\n"
        "  if cuda.atomic.add(flags, 0, 1) == blocks - 1: out[n] = out[:blocks].sum()",
        "3",
        "2",
    ),
    "two halves of a warp that meet apart": (
        f"{COUNT}out[1 + i] = 1\ncuda.syncwarp(15 << (t & 28))\n"
        "out[1 + n + i] = out[1 + (i ^ {})]",
        "3",
        "4",
    ),
    "a syncwarp that leaves one reader out": (
        f"{COUNT}v = out[1 + b] if t < 8 else 0\n"
        "if t < 8 and t != {0}: cuda.syncwarp(255 & ~(1 << {0}))\n"
        "if t == 0: out[1 + b] = v + 1",
        "9",
        "4",
    ),
}


def make(body):
    helpers = {name: made for name, made in cell(HELPERS).items() if f"def {name}(" in HELPERS}
    return kernel(HEAD + body, "flags, out", **helpers)


def arrays(grid, block):
    return np.zeros(grid + 4, np.int32), np.zeros(3 * grid * block, np.int32)


def run(body, grid=5, block=8):
    return trace(make(body))[grid, block](*arrays(grid, block))


@pytest.mark.parametrize("name", TWINS)
def test_the_wrong_twin_alone_has_a_race(name):
    body, right, wrong = TWINS[name]
    assert run(body.format(right)).findings == []
    assert kinds(run(body.format(wrong))) == ["race"]


@pytest.mark.parametrize("name", TWINS)
def test_so_it_is_with_warps_and_a_batch_for_each_block(name, monkeypatch):
    monkeypatch.setattr(engine, "BATCH_LANES", 40)
    monkeypatch.setattr(access_log, "AT_ONCE", 16)
    body, right, wrong = TWINS[name]
    assert run(body.format(right), 4, 36).findings == []
    assert kinds(run(body.format(wrong), 4, 36)) == ["race"]


@pytest.mark.parametrize(
    "name",
    ["a barrier whose count is never reset", "one block of many is not waited for"],
)
def test_so_it_is_in_a_plain_launch_of_many_threads(name):
    body, right, wrong = TWINS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("error", gemm.KernelWarning)
        make(body.format(right))[100, 1024](*arrays(100, 1024))
    with pytest.warns(gemm.KernelWarning, match=r"(?s)race.*in a second run"):
        make(body.format(wrong))[100, 1024](*arrays(100, 1024))


@pytest.mark.filterwarnings("error::gemm.KernelWarning")
@pytest.mark.parametrize("size", [40, 2**19])  # the larger is used in place
def test_the_first_run_alone_gives_the_results(size, capsys):
    body = "k = cuda.atomic.add(flags, 0, 1)\nif k < 3:\n  out[i] = k + 1\n  print(i)"
    flags, out = np.zeros(1, np.int32), cuda.device_array(size, np.int32)
    make(body)[5, 8](flags, out)
    assert (flags[0], capsys.readouterr().out.split()) == (40, ["0", "1", "2"])
    assert out[:3].copy_to_host().tolist() == [1, 2, 3]
    with pytest.warns(gemm.KernelWarning, match="37 of 37 elements"):
        out[3:40].copy_to_host()


@pytest.mark.parametrize("size", [40, 2**19])
def test_a_wait_that_ends_in_only_one_order_raises(size):
    body = "out[i] = 1\nif cuda.atomic.add(flags, 0, 1) == 0 and i: wait(flags, 1, 1)"
    flags, out = np.zeros(2, np.int32), np.zeros(size, np.int32)
    with pytest.raises(gemm.TraceError, match=r"(?s)never ends.*in a second run"):
        make(body)[5, 8](flags, out)
    assert (flags.any(), out.any()) == (False, False)


def test_any_other_fault_of_the_second_run_is_found():
    body = "k = cuda.atomic.add(flags, 0, 1)\nif k < 3: out[i * 4] = 1"
    assert kinds(run(body)) == ["out-of-bounds"]


def test_a_thread_may_take_a_ticket_lock_twice():
    body = "for k in range(2):\n  wait(flags, 1, cuda.atomic.add(flags, 0, 1))\n"
    assert run(f"{body}  out[0] += 1\n  signal(flags, 1)").findings == []


@pytest.mark.parametrize(
    ("block", "shared", "most"), [(1024, 0, 264), (1, 0, 4224), (8, 40_000, 660)]
)
def test_a_barrier_among_more_blocks_than_a_gpu_holds_never_ends(block, shared, most):
    waiting = make("barrier(flags, blocks)")
    waiting[most, block, 0, shared](*arrays(1, 1))
    with pytest.raises(gemm.TraceError, match=rf"(?s)never ends.*holds only {most:,} blocks"):
        waiting[most + 1, block, 0, shared](*arrays(1, 1))


@pytest.fixture
def second_runs(monkeypatch):
    calls, again = [], second_run._run_again
    monkeypatch.setattr(second_run, "_run_again", lambda *args: calls.append(again(*args)))
    return calls


SLOT = "k = cuda.atomic.add(flags, 0, 1)\n"
ONLY_SLOTS = {
    "compaction": "if x[i] % 2: out[cuda.atomic.add(flags, 0, 1)] = x[i]",
    "with a capacity": f"if x[i] % 2:\n  {SLOT}  if k < 9: out[k] = x[i]\n  else: more[0] = 1",
    "a work queue": f"while True:\n  {SLOT}  if k >= n: break\n  out[k] += x[k]",
    "a hash table": """
k = x[i] % 7
while cuda.atomic.cas(more, k, 0, x[i] + 1): k = (k + 1) % n
out[k] = x[i]""",
    "a maximum": """
old = 0
while old < x[i]:
  seen = cuda.atomic.cas(flags, 0, old, x[i])
  if seen == old: break
  old = seen""",
    "a frontier": f"""
for e in range(i, min(i + 3, n)):
  u = x[e]
  if cuda.atomic.cas(more, u, 0, 1) == 0:
    {SLOT}    out[k] = u""",
}


def with_data(body):
    flags, out, more = np.zeros(2, np.int32), *(np.zeros(40, np.int32) for _ in range(2))
    return trace(kernel(HEAD + body, "flags, out, more, x"))[5, 8](flags, out, more, np.arange(40))


@pytest.mark.parametrize("name", ONLY_SLOTS)
def test_atomics_that_only_deal_out_slots_need_no_second_run(name, second_runs):
    assert with_data(ONLY_SLOTS[name]).findings == []
    assert second_runs == []


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("if cuda.atomic.max(flags, 0, n - i) < n - i: out[0] = i", "race"),
        ("k = i // n\nif cuda.atomic.max(flags, k, n - i) < n - i: out[k] = i", "race"),
        (f"{SLOT}out[k] = 1\nmore[i] = out[i]", "race"),
        (f"{SLOT}if k >= 8: return\nout[i % 8 if b else t] = x[i + 1]", "out-of-bounds"),
        (f"{SLOT}j = 0\nif k < 3: j = 4\nmore[i] = x[i * j]", "out-of-bounds"),
        (f"{SLOT}row = x[i:]\nif k == 0: out[k] = row[1]", "out-of-bounds"),
        (f"{SLOT}if k == i: v = 1\nout[i] = v", "undefined"),
        (f"{SLOT}if k < 8 or t: pass\nif k == i or t: cuda.syncthreads()", "barrier-divergence"),
    ],
)
def test_a_result_that_decides_more_gets_one(body, kind):
    [found] = with_data(body).findings
    assert (found.kind, "in a second run" in found.message) == (kind, True)


BUSY_WAITS = {
    "a lock whose tries are counted": """
while cuda.atomic.cas(flags, 0, 0, 1): out[1 + i] += 1
cuda.threadfence(); out[0] += 1; unlock(flags, 0)""",
    "a flag that a later line sets": """
if i < n - 1:
  while cuda.atomic.add(flags, 0, 0) == 0: cuda.atomic.add(out, 1, 1)
else: signal(flags, 0)
cuda.atomic.add(out, 0, 1)""",
    "the count beside the flag": """
if i < n - 1:
  while cuda.atomic.add(flags, 0, 0) == 0: cuda.atomic.add(flags, 1, 1)
else: signal(flags, 0)
cuda.atomic.add(out, 0, 1)""",
    "threads that part within the wait": """
if i < n - 1:
  while cuda.atomic.add(flags, 0, 0) == 0:
    if t % 2: cuda.nanosleep(9)
else: signal(flags, 0)
cuda.atomic.add(out, 0, 1)""",
    "a semaphore": """
while cuda.atomic.add(flags, 0, 1) >= 3: cuda.atomic.sub(flags, 0, 1)
cuda.atomic.add(out, 0, 1); cuda.threadfence(); cuda.atomic.sub(flags, 0, 1)""",
}


@pytest.mark.filterwarnings("error::gemm.KernelWarning")
@pytest.mark.parametrize(("grid", "block"), [(2, 2), (2, 36)])
@pytest.mark.parametrize("name", BUSY_WAITS)
def test_a_wait_that_keeps_changing_memory_gives_way(name, grid, block):
    function, plain, traced = make(BUSY_WAITS[name]), arrays(grid, block), arrays(grid, block)
    function[grid, block](*plain)
    assert trace(function)[grid, block](*traced).findings == []
    assert plain[1][0] == traced[1][0] == grid * block


@pytest.mark.parametrize("block", [1, 256])
def test_counting_does_not_hide_that_a_wait_never_ends(block):
    with pytest.raises(gemm.TraceError, match="this loop never ends"):
        make("while cuda.atomic.add(flags, 0, 0) == 0: out[i] += 1")[1, block](*arrays(1, block))


@pytest.mark.parametrize("size", [40, 2**19])
def test_an_interrupt_after_the_second_run_leaves_the_arguments(size, second_runs, monkeypatch):
    again = second_run._run_again

    def interrupted(*args):
        again(*args)
        raise KeyboardInterrupt

    monkeypatch.setattr(second_run, "_run_again", interrupted)
    flags, out = np.zeros(1, np.int32), np.arange(size, dtype=np.int32)
    with pytest.raises(KeyboardInterrupt):
        make(f"{SLOT}if k < 3: out[i] = -1")[5, 8](flags, out)
    assert (len(second_runs), flags[0], (out == np.arange(size)).all()) == (1, 0, True)
