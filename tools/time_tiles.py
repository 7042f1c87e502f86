"""On a GPU, time the likeliest choices of tile on many shapes, for `tools.fit_tiles` to fit.

python -m tools.time_tiles float32 times.pickle [SEED] [SHAPES]
"""

import multiprocessing
import pickle
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from gemm._engine.profiler.timing import gpu_seconds, small_launches_allowed
from gemm._matmul.pieces import Chooser, Piece, seconds_of
from gemm._matmul.registry import candidates
from gemm._matmul.schedule import WORKSPACE, Job, Schedule
from gemm._matmul.stacks import as_stacks
from gemm._numba.cubins import machine_code
from gemm._numba.device import current_card
from gemm._numba.launch import LaunchSequence, numba_type
from gemm.bench.sweeps import HELD_OUT_SEED, SHAPES, LaidOut, drawn_shapes
from gemm.hardware import HOPPER
from gemm.kernels.tuned import tuning
from gemm.kernels.tuned.problem import Ending
from tests.kernels.tiles import view

EACH_TILE, LIKELY = 4, 1.35  # choices, and how many times the quickest's time they may take
ROOM = 2**30  # bytes for each array


def job_for(shape: LaidOut, dtype: np.dtype) -> Job:
    m, k, n, layout = shape
    a, b = view("a", (m, k), dtype, layout[0]), view("b", (k, n), dtype, layout[1])
    return Job(a, b, view("out", (m, n), dtype), None, dtype, "auto", Ending())


def likely(job: Job) -> Iterator[Piece]:
    """For all of C, and for the pieces of the likeliest other way to compute it."""
    chooser = Chooser("auto", job.dtype, job.ending, False, current_card(), True)
    whole = chooser.piece(chooser.turned(next(as_stacks(*job[:4]))))
    others: list[Piece] = min(chooser.other_ways(whole), key=seconds_of, default=[])
    for stacks, problem, best in (whole, *others):
        for tile, cost in candidates(problem).items():
            for choice in tuning.choices(problem, {tile: cost}, EACH_TILE):
                if choice.seconds < LIKELY * best.seconds:
                    yield Piece(stacks, problem, choice)


def trials(dtype: np.dtype, seed: int, count: int) -> Iterator[tuple[Piece, list[Any]]]:
    for job in (job_for(shape, dtype) for shape in SHAPES + drawn_shapes(seed, count)):
        for piece in likely(job):
            with mock.patch.object(Chooser, "quickest", return_value=[piece]):
                schedule = Schedule(job, current_card())
            if schedule.workspace <= ROOM:
                yield piece, schedule.launches


def compile_share(dtype: np.dtype, seed: int, count: int, worker: int, workers: int) -> None:
    """Into the cache on disk."""
    launches = (launch for _, launches in trials(dtype, seed, count) for launch in launches)
    kernels = dict.fromkeys((x.kernel, tuple(map(numba_type, x.arguments))) for x in launches)
    for kernel, signature in [*kernels][worker::workers]:
        machine_code(kernel, signature)


def main(name: str, path: str, seed: str = "1", count: str = "200") -> None:
    import cupy

    if int(seed) == HELD_OUT_SEED:
        sys.exit(f"seed {seed} is the tuning's test, so nothing may be fitted to it")
    wanted, workers = (dtype := np.dtype(name), int(seed), int(count)), multiprocessing.cpu_count()
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.starmap(compile_share, [(*wanted, i, workers) for i in range(workers)])

    random = cupy.random.default_rng(0)
    arrays = {
        base: random.standard_normal(ROOM // dtype.itemsize, dtype=np.float32).astype(dtype)
        for base in ("a", "b", "out", WORKSPACE)
    }
    values = {base: array.data.ptr for base, array in arrays.items()} | {"alpha": 1, "beta": 0}
    given, times = tuple(values.values()), []
    events = min(gpu_seconds(lambda: None, 1) for _ in range(9))  # what timing itself takes
    for (_, problem, choice), launches in trials(*wanted):
        run = LaunchSequence(launches, values, problem.card.capability >= HOPPER).run
        run(given, 0)
        repetitions = int(np.clip(5e-4 / choice.seconds, 2, 16))
        seconds = gpu_seconds(partial(run, given, 0), repetitions) - events / repetitions
        times.append((problem, choice, seconds))
    Path(path).write_bytes(pickle.dumps(times))


if __name__ == "__main__":
    with small_launches_allowed():
        main(*sys.argv[1:])
