"""Launches to print. Each maker gives `(kernel, grid, block, args)`, and may add shared bytes."""

from functools import partial

import numpy as np

from gemm.exercises import Exercise
from gemm.kernels.steps.ch04_naive_variants import unsigned_indices
from gemm.kernels.steps.ch08_uneven import iterate
from tests.cuda_cpp import language
from tests.exercises.course import EXERCISES, run_cell
from tests.tracer import corpus, generated, generated_loops, programs, sources


def _branching(seed):
    kernel, x, out = generated.example(seed)
    return kernel, generated.GRID, generated.BLOCK, (x, out())


def _looping(seed):
    _, kernel, arguments = generated_loops.example(seed, 3)
    return kernel, 1, 3, arguments()


def _tutorial(body):
    x = programs.X.astype(np.float32)
    return sources.kernel(body), 2, 64, (x, np.zeros_like(x)), 512


def _example(name):
    example = corpus.load("kernels", name)
    return example.kernel, *example.launch(), getattr(example, "SHARED_BYTES", 0)


def _solution(name, task):
    case = next(iter(task._cases(np.random.default_rng(0))))
    args = (*case.inputs, *(part.fresh_output() for part in case.parts))
    return run_cell(task._solution)[name], case.grid, case.block, args, case.shared_bytes


def random_launches(seeds):
    makers = {"branches": _branching, "loops": _looping}
    return {f"{kind} {seed}": partial(makers[kind], seed) for kind in makers for seed in seeds}


LANGUAGE = {
    name: partial(language.launch, body)
    for name, body in (language.BODIES | language.ONLY_COMPILED).items()
}
TUTORIALS = {name: partial(_tutorial, body) for name, (body, _) in programs.CORRECT.items()}
TUTORIALS |= {name: partial(_example, name) for name in corpus.names("kernels") if "ok_" in name}
TUTORIALS |= {  # the chapters only profile these
    "unsigned_indices": lambda: (unsigned_indices, 1, (4, 4), [*np.arange(27.0).reshape(3, 3, 3)]),
    "iterate": lambda: (iterate, 1, 32, (np.arange(32), np.zeros(32, np.float32))),
}
SOLUTIONS = {
    name: partial(_solution, name, task)
    for name, task in EXERCISES.items()
    if isinstance(task, Exercise)
}
