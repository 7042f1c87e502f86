"""The Hopper kernel's own source keeps order, on a model of its barriers that needs no GPU.

A Python thread plays each producer and each warpgroup. The model is as unkind as the hardware may
be: a box lands the moment that it is asked for, and a `wgmma` reads its tiles only when waited for.
"""

import ast
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from types import FunctionType, SimpleNamespace

import numpy as np
import pytest

from gemm.kernels.tuned import hopper, sharing
from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.problem import HALF, Ending, Form, Layout
from tests.kernels.tiles import Case, expected, schedule_case

SOURCE = inspect.getsource(hopper)
PATIENCE = 60  # seconds, after which a wait is a deadlock


class Cluster:
    """What a block, or a pair, shares. Memory is rows of 64 elements, with no swizzle."""

    def __init__(self, players):
        self.changed = threading.Condition()
        self.start = threading.Barrier(players, timeout=PATIENCE)
        self.barriers = {}
        self.memory = np.full((2, 2048, 64), np.nan)

    def signal(self, rank, place, arrivals=0, bytes_due=0):
        with self.changed:
            barrier = self.barriers[rank, place]
            barrier.missing -= arrivals
            barrier.bytes_due += bytes_due
            if barrier.missing == barrier.bytes_due == 0:
                barrier.missing, barrier.phase = barrier.arrivals, 1 - barrier.phase
                self.changed.notify_all()


class Player:
    """The intrinsics, as one producer or warpgroup sees them."""

    def __init__(self, cluster, rank, values):
        self.cluster, self.rank, self.values = cluster, rank, values
        self.groups, self.declared = [], 0

    def _shared_array(self, shape, dtype, alignment=0):
        start, steps = self.declared, np.empty(shape, dtype).strides
        self.declared += np.prod(shape) * np.dtype(dtype).itemsize
        return lambda index: int(start + np.sum(np.multiply(index, steps)))

    def address(self, array, index):
        return array(index)

    def init_barrier(self, place, arrivals):
        barrier = SimpleNamespace(arrivals=arrivals, missing=arrivals, bytes_due=0, phase=0)
        self.cluster.barriers[self.rank, place] = barrier

    def expect_bytes(self, place, count):
        self.cluster.signal(self.rank, place, arrivals=1, bytes_due=count)

    def arrive(self, place):
        self.cluster.signal(self.rank, place, arrivals=1)

    def arrive_in_block(self, place, thread):
        for rank in (0, 1):  # for threads 0 and 1 of a warp, which run in step
            self.cluster.signal(rank, place, arrivals=1)

    def wait_for_phase(self, place, phase):
        barrier = self.cluster.barriers[self.rank, place]
        with self.cluster.changed:
            if not self.cluster.changed.wait_for(lambda: barrier.phase != phase, PATIENCE):
                raise TimeoutError("deadlock")

    def _load(self, ranks, boxes, place, into, filled):
        *batch, top, left = place
        matrix, box = (
            boxes.view.at(self.values[boxes.view.base])[*batch],
            np.zeros(boxes.box),
        )
        inside = matrix[top : top + box.shape[0], left : left + box.shape[1]]
        box[: inside.shape[0], : inside.shape[1]] = inside
        for rank in ranks:
            self.cluster.memory[rank, into // 128 :][: box.shape[0], : box.shape[1]] = box
            self.cluster.signal(rank, filled, bytes_due=-2 * box.size)

    def load_box(self, *args):
        self._load([self.rank], *args)

    def load_box_for_pair(self, *args):
        self._load([0, 1], *args)

    def _step(self, descriptor, side, along_k):
        """`side` x 16, as `wgmma` reads it."""
        row, col = divmod((descriptor & 0x3FFF) * 8, 64)
        rows = self.cluster.memory[self.rank, row:]
        if along_k:
            return rows[:side, col : col + 16]
        return np.vstack([rows[box : box + 16].T for box in range(0, side, 64)])[:side]

    def Wgmma(self, widths, steps, _, a_along_k, b_along_k):
        def multiply(total, cols, a, b, adds):
            assert cols in widths
            total[:, :cols] = (total[:, :cols] if adds else 0) + sum(
                self._step(a + i, 64, a_along_k) @ self._step(b + j, cols, b_along_k).T
                for i, j in steps
            )

        def start(*args):
            self.wait_for_phase(*args[-2:])
            self.groups.append(partial(multiply, *args[:-2]))

        return start

    def WaitWgmma(self, cols):
        def wait(_, pending):
            while len(self.groups) > pending:
                self.groups.pop(0)()

        return wait


def write_out(_, c, terms, tile, total):
    _, top, left, _ = tile
    part = c[top : top + 64, left:]
    part += total[: part.shape[0], : part.shape[1]]  # so that a tile done twice shows


def play(code, player, block, blocks, thread, ring, form, arguments):
    """Run the kernel as the first thread of a warpgroup."""
    idle = "publish_shared wait_stores prefetch_map wait_for_last_kernel"
    names = vars(hopper) | dict.fromkeys([*idle.split(), "let_next_kernel_start"], lambda *_: None)
    names |= {name: getattr(player, name) for name in vars(Player) if name[0] != "_"}
    names |= {
        "uint32": int,
        "narrow": int,
        "int32": int,
        "int64": int,
        "uint64": lambda x: x,
        "device": lambda x: x,
    }
    names |= {"rank_in_pair": lambda: player.rank, "sync_pair": player.cluster.start.wait}
    names["cuda"] = SimpleNamespace(
        jit=lambda **_: lambda function: function,
        shared=SimpleNamespace(
            array=lambda shape, dtype, **_: player._shared_array(
                shape, "u8" if isinstance(shape, int) else "u4"
            )
        ),
        local=SimpleNamespace(array=lambda *_: np.full((64, 256), np.nan)),
        shfl_sync=lambda _, value, lane: value,
        syncthreads=player.cluster.start.wait,
        threadIdx=SimpleNamespace(x=thread),
        blockIdx=SimpleNamespace(x=block),
        gridDim=SimpleNamespace(x=blocks),
    )
    exec(code, names)
    for name in ("place_in_batch", "in_bands"):
        names[name] = FunctionType(getattr(sharing, name).py_func.__code__, names)
    names["_make_write_out"] = lambda *_: write_out
    names["make_for"](ring, form)(*arguments)


def check(ring, layout, parts, source=SOURCE):
    """Two clusters share all the tiles of a batch."""
    # Here and not in each thread: `ast.parse` is not safe among threads.
    body = [n for n in ast.parse(source).body if not isinstance(n, ast.Import | ast.ImportFrom)]
    code, case = (
        compile(ast.Module(body, []), hopper.__file__, "exec"),
        Case(ring, HALF, layout, parts, True),
    )
    a, b, bias = case.arrays(392)
    right = expected(a, b, 0 * bias)
    schedule, values = schedule_case(case, a, b, right, bias)
    *maps, (_, length, _), depth, sizes, largest = schedule.launches[0].arguments
    sums = np.zeros((parts, 1, 1, *right.shape))
    arguments = *maps, (sums, length, None), depth, sizes, largest
    form = Form(
        HALF, Layout(layout[0] == "N", True), Layout(layout[1] == "T", True), True, Ending()
    )
    threads, blocks = range(0, ring.threads, 128), 2 * ring.blocks
    for first in range(0, blocks, ring.blocks):
        cluster = Cluster(len(threads) * ring.blocks)
        with ThreadPoolExecutor(len(threads) * ring.blocks) as pool:
            players = [
                pool.submit(
                    play,
                    code,
                    Player(cluster, rank, values),
                    first + rank,
                    blocks,
                    thread,
                    ring,
                    form,
                    arguments,
                )
                for rank in range(ring.blocks)
                for thread in threads
            ]
            for each in as_completed(players):  # the first to fail, not those left waiting for it
                each.result()
    assert np.array_equal(sums.sum(axis=(0, 1, 2)), right)


@pytest.mark.parametrize(
    ("ring", "layout", "parts"),
    [
        (Ring(128, 256, blocks=2, widest=256), "NN", 1),
        (Ring(128, 176, blocks=2, widest=256), "TT", 2),
        (Ring(128, 48, widest=256), "TN", 3),
        (Ring(64, 64), "NT", 1),
        (Ring(192, 144, blocks=2, widest=192), "NN", 1),
        (Ring(192, 16, widest=192), "TT", 1),
    ],
)
def test_every_tile_is_summed_once_from_buffers_that_are_full(ring, layout, parts):
    check(ring, layout, parts)


def test_the_model_catches_sums_that_are_read_too_soon():
    hasty = SOURCE.replace("wait_wgmma(sums, 0)", "wait_wgmma(sums, 1)")
    with pytest.raises(AssertionError):
        check(Ring(64, 64), "NN", 1, hasty)
