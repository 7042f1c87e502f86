"""Locks and flags: the right ones order their accesses, and each near miss is a race."""

import copy
import itertools
import random
from collections import defaultdict

import numpy as np
import pytest

from gemm._engine import trace
from gemm._engine.run import engine
from tests.tracer.sources import kernel, kinds

# Each body runs on 4 blocks of 8 threads, and leaves 32 in out[0].
LAST_BLOCK = """
last = cuda.shared.array(1, int32)
out[1 + i] = 1
cuda.threadfence()
cuda.syncthreads()  # all have written
if t == 0:
    last[0] = cuda.atomic.add(flags, 0, 1) == 3
cuda.syncthreads()  # all know
if last[0]:
    for j in range(t, 32, 8):
        cuda.atomic.add(out, 0, out[1 + j])
    if t == 0:
        flags[0] = 0
"""
LOCK = """
while cuda.atomic.cas(flags, 0, 0, 1):
    pass
cuda.threadfence()  # acquire
out[0] += 1
cuda.threadfence()  # release
cuda.atomic.exch(flags, 0, 0)
"""
SHARED_LOCK = """
s = cuda.shared.array(2, int32)
s[t % 2] = 0
cuda.syncthreads()
while cuda.atomic.cas(s, 0, 0, 1):
    pass
s[1] += 1
cuda.threadfence_block()
cuda.atomic.exch(s, 0, 0)
cuda.syncthreads()
if t == 0:
    cuda.atomic.add(out, 0, s[1])
"""
LAST_WARP = """
out[1 + i] = 1
cuda.syncwarp()
ticket = 0
if t == 0:
    cuda.threadfence()
    ticket = cuda.atomic.add(flags, 0, 1)
cuda.syncwarp()  # all may read
if cuda.shfl_sync(-1, ticket, 0) == 3:
    cuda.atomic.add(out, 0, out[1 + 4 * t : 5 + 4 * t].sum())
"""
GRID_BARRIER = """
out[1 + i] = 1
cuda.syncthreads()
if t == 0:
    cuda.threadfence()
    if cuda.atomic.add(flags, 0, 1) == 3:
        cuda.atomic.exch(flags, 1, 1)
    while cuda.atomic.add(flags, 1, 0) == 0:
        pass
cuda.syncthreads()
cuda.atomic.add(out, 0, out[32 - i])
"""
TICKET_LOCK = """
mine = cuda.atomic.add(flags, 0, 1)
while not (cuda.atomic.add(flags, 1, 0) == mine):
    cuda.nanosleep(8)
cuda.threadfence()
out[0] += 1
cuda.threadfence()
cuda.atomic.add(flags, 1, 1)
"""
# A lock for each half of the threads, and in it another for the total.
TWO_LOCKS = """
while cuda.atomic.exch(flags, 2 + i % 2, 1):
    pass
while cuda.atomic.exch(flags, 1, 1):
    pass
cuda.threadfence()
out[1 + i % 2] += 1
out[0] += 1
cuda.threadfence()
cuda.atomic.exch(flags, 1, 0)
cuda.atomic.exch(flags, 2 + i % 2, 0)
"""
# Each block waits for the one before, and the last reads what all wrote.
RELAY = """
b = cuda.blockIdx.x
if t == 3:
    while b and not cuda.atomic.add(flags, b - 1, 0):
        pass
    cuda.threadfence()
    out[1 + b] = 8
    if b == 3:
        out[0] = out[1:5].sum()
    cuda.threadfence()  # release
cuda.syncthreads()
if t == 0:
    cuda.atomic.exch(flags, b, 1)
"""
ROUNDS = """
n, v = cuda.gridsize(1), 0
for step in range(4):
    if step % 2:
        out[1 + i] = v + 1
    else:
        v = out[1 + (i + n // 2 + 3) % n]
    cuda.syncthreads()  # arrive
    if t == 0:
        cuda.threadfence()  # release
        cuda.atomic.add(flags, 0, 1)
        while cuda.atomic.add(flags, 0, 0) < (step + 1) * cuda.gridDim.x:
            pass
        cuda.threadfence()  # acquire
    cuda.syncthreads()  # leave
cuda.atomic.add(out, 0, v)
"""
BODIES = {
    "ticket lock": TICKET_LOCK,
    "two locks": TWO_LOCKS,
    "relay": RELAY,
    "rounds": ROUNDS,
    "last block": LAST_BLOCK,
    "lock": LOCK,
    "shared lock": SHARED_LOCK,
    "last warp": LAST_WARP,
    "grid barrier": GRID_BARRIER,
}


def run(body, grid=4, block=8):
    flags, out = np.zeros(4, np.int32), np.zeros(1 + grid * block, np.int32)
    return trace(kernel(body, "flags, out"))[grid, block](flags, out), out[0]


@pytest.mark.parametrize("name", BODIES)
def test_a_handover_is_no_race(name, monkeypatch):
    for lanes in [engine.BATCH_LANES] + [1] * (name not in ("grid barrier", "rounds")):
        monkeypatch.setattr(engine, "BATCH_LANES", lanes)
        report, total = run(BODIES[name])
        assert (report.findings, total) == ([], 32)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("last block", "cuda.threadfence()", ""),
        ("last block", "threadfence", "threadfence_block"),
        ("last block", "out[1 + i] = 1\ncuda.threadfence()", "cuda.threadfence()\nout[1 + i] = 1"),
        ("last block", "cuda.threadfence()", "if t == 0: cuda.threadfence()"),
        ("last block", "cuda.syncthreads()  # all have written", ""),
        ("last block", "cuda.syncthreads()  # all know", ""),
        ("last block", "== 3", "== 2"),
        # The last block draws the last ticket here, but need not on a GPU.
        ("last block", "if last[0]", "if cuda.blockIdx.x == 3"),
        ("lock", "cuda.threadfence()  # release", ""),
        ("lock", "cuda.threadfence()  # acquire", ""),
        ("lock", "threadfence()  # release", "threadfence_block()"),
        ("lock", "flags, 0,", "flags, i % 2,"),
        ("lock", "while", "if i == 9: out[0] = -1\nwhile"),
        ("lock", "while", "if i == 9: out[1] = out[0]\nwhile"),
        ("ticket lock", "== mine", ">= mine - (i == 9)"),
        ("two locks", "flags, 1,", "flags, i % 2,"),
        ("relay", "cuda.threadfence()  # release", ""),
        ("rounds", "cuda.threadfence()  # acquire", ""),
        ("rounds", "threadfence()  # release", "threadfence_block()"),
        ("rounds", "cuda.syncthreads()  # arrive", ""),
        ("rounds", "cuda.syncthreads()  # leave", ""),
        ("lock", "while", "if"),
        ("lock", "cuda.atomic.exch(flags, 0, 0)", "flags[0] = 0"),
        ("lock", "flags, 0, 0)", "flags, 0, 0)\nout[1 + i] = out[0]"),
        ("shared lock", "cuda.threadfence_block()", ""),
        ("last warp", "cuda.syncwarp()  # all may read", ""),
        ("grid barrier", "while", "if"),
    ],
)
def test_a_near_miss_is_a_race(name, right, wrong):
    assert right in BODIES[name]
    assert kinds(run(BODIES[name].replace(right, wrong))[0]) == ["race"]


def test_only_the_access_outside_the_lock_is_blamed():
    (finding,) = run(f"{LOCK}out[1 + i] = out[0]")[0].findings
    assert finding.lines == (7, 10)


def test_a_grid_wide_sync_orders_what_a_lock_does_not():
    body = f"{LOCK}cuda.cg.this_grid().sync()\nout[1 + i] = out[0]"
    assert run(body)[0].findings == []
    assert kinds(run(f"out[0] = 0\n{body}")[0]) == ["race"]


def test_a_lock_does_not_hide_a_barrier_that_splits_a_block():
    body = "for j in range(2):\n  if (t < 4) == (j == 0): cuda.syncthreads()\n  if t >= 4 > j * 4:"
    assert kinds(run(body + LOCK.replace("\n", "\n    "))[0]) == ["barrier-divergence"]


def test_a_missing_second_fence_is_named():
    (finding,) = run(LOCK.replace("cuda.threadfence()  # acquire", ""))[0].findings
    assert "after the atomic that takes the lock" in " ".join(finding.message.split())


def test_a_lock_does_not_hide_an_unwritten_shared_element():
    assert kinds(run(SHARED_LOCK.replace("s[t % 2] = 0", "s[0] = 0"))[0]) == ["uninitialized"]


ONE_A_BLOCK = "if t == 0:" + LOCK.replace("+= 1", "+= 1024").replace("\n", "\n    ")
ALL_BLOCKS = LAST_BLOCK.replace("== 3", "== 319").replace("32, 8", "320 * 256, 256")


WHOLE_BLOCK = """
while t == 0 and cuda.atomic.cas(flags, 0, 0, 1):
    pass
cuda.syncthreads()
cuda.threadfence()  # acquire
out[t] += cuda.blockDim.x
cuda.threadfence()
cuda.syncthreads()
if t == 0:
    cuda.atomic.exch(flags, 0, 0)
"""


@pytest.mark.parametrize("fence", ["if t != 77: cuda.threadfence()", ""])
def test_each_thread_of_a_block_that_holds_a_lock_needs_a_fence(fence):
    assert run(WHOLE_BLOCK, 3, 128)[0].findings == []
    body = WHOLE_BLOCK.replace("cuda.threadfence()  # acquire", fence)
    assert kinds(run(body, 3, 128)[0]) == ["race"]


@pytest.mark.parametrize(
    ("body", "grid", "block"),
    [(ONE_A_BLOCK, 70, 1024), (ALL_BLOCKS, 320, 256), (LOCK, 3, 50), (ROUNDS, 90, 1000)],
    ids=["a lock for each block", "last block", "a lock for each thread", "rounds"],
)
def test_the_size_of_a_launch_makes_no_difference(body, grid, block):
    report, total = run(body, grid, block)
    assert (report.findings, total) == ([], grid * block)
    assert kinds(run(body.replace("threadfence", "threadfence_block"), grid, block)[0]) == ["race"]


BLOCK_SUM = """
part = cuda.shared.array(256, int32)
part[t] = 1
half = 128
while half:
    cuda.syncthreads()
    if t < half:
        part[t] += part[t + half]
    half //= 2
"""


@pytest.mark.filterwarnings("error::gemm.KernelWarning")
def test_a_plain_launch_of_many_blocks_that_take_a_lock_is_quiet():
    body, out = BLOCK_SUM + ONE_A_BLOCK.replace("1024", "part[0]"), np.zeros(1, np.int32)
    kernel(body, "flags, out")[640, 256](np.zeros(1, np.int32), out)
    assert out[0] == 640 * 256


THREADS, TEAMS = (0, 1, 2, 33), (0xFFFFFFFF, 0b011, 0b110, 0b111)
STEPS = {
    "read": "v = out[0]",
    "write": "out[0] = i + {number}000",
    "fence": "cuda.threadfence()",
    "block fence": "cuda.threadfence_block()",
    "signal": "cuda.atomic.or_(flags, {flag}, 1 << {count})",
    "see": "while ~cuda.atomic.or_(flags, {flag}, 1 << {count}) % (1 << {count}): pass",
    "syncwarp": "cuda.syncwarp({flag})",
}


def random_handovers(rng):
    """Right ones, with a step here and there left out, weakened or taken by another thread."""
    who = 0, 0
    for _ in range(rng.randint(2, 4)):
        flag, after = rng.randrange(2), (rng.randrange(3), rng.choice(THREADS))
        for step in (rng.choice(["read", "write", "write", ""]), "fence", "signal", "see", "fence"):
            if step == "see":
                who = after
            elif rng.random() < 0.2:
                for _ in range(rng.randint(1, 3)):
                    yield rng.choice(["syncthreads", *["syncwarp"] * 3]), None, rng.choice(TEAMS)
                who = who[0], rng.choice(THREADS)
            if step == "fence" and rng.random() < 0.1:
                step = "block fence"
            if step and rng.random() < 0.93:
                yield step, None if "fence" in step and rng.random() < 0.3 else who, flag
    yield rng.choice(["read", "write"]), who, 0


def has_race(steps):
    """By definition: each thread's sets of the accesses that it knows, and may pass on."""
    everyone = list(itertools.product(range(3), THREADS))
    state = {who: defaultdict(set) for who in everyone}
    flags, accesses = defaultdict(set), []
    for step, chosen, flag in steps:
        if step.startswith("sync"):
            before = copy.deepcopy(state)
            for (b, t), (c, u) in itertools.product(everyone, everyone):
                mates = t // 32 == u // 32 and flag >> t % 32 & flag >> u % 32 & 1
                if b == c and (step == "syncthreads" or mates):
                    for name, known in before[c, u].items():
                        state[b, t][name] |= known
            continue
        for who in [chosen] if chosen else everyone:
            own = state[who]
            if "fence" in step:
                own["far" if step == "fence" else "near"] |= own["seen"]
            elif step in ("signal", "see"):
                flags[flag] |= own["far"] | own["heard"]
                flags[flag, who[0]] |= own["near"]
                if step == "see":
                    own["heard"] |= flags[flag]
                    own["seen"] |= flags[flag] | flags[flag, who[0]]
            else:
                for number, (block, action) in enumerate(accesses):
                    cached = any(a == "read" for _, a in accesses[:number]) and block != who[0]
                    known = own["far" if cached and step == "read" else "seen"]
                    if "write" in (action, step) and number not in known:
                        return True
                own["seen"].add(len(accesses))
                accesses.append((who[0], step))
    return False


@pytest.mark.parametrize("seed", range(30))
def test_random_handovers_are_judged_as_by_definition(seed):
    steps, lines = list(random_handovers(random.Random(seed))), []
    for number, (step, who, flag) in enumerate(steps):
        test = f"(cuda.blockIdx.x, t) == {who}" if who else "True"
        if step == "syncwarp":
            test = f"{flag} >> cuda.laneid & 1"
        count = sum(s in ("signal", "see") and f == flag for s, _, f in steps[:number])
        code = STEPS.get(step, f"cuda.{step}()").format(number=number + 1, flag=flag, count=count)
        lines.append(f"if {test}:\n    {code}")
    assert kinds(run("\n".join(lines), 3, 64)[0]) == ["race"] * has_race(steps)
