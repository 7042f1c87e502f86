"""`python -m tests.cuda_cpp.chapters CHAPTER FILE`, with no GPU: save its launches for a GPU.

Each kernel is kept once for each set of types. Those that the chapter breaks on purpose are not.
"""

import linecache
import pickle
import sys
from pathlib import Path
from unittest import mock

import nbformat
import numpy as np

import gemm
from gemm._engine.cuda_cpp.variables import signature
from gemm._engine.run.engine import Engine
from gemm._numba.adapter import unwrapped
from gemm._numba.captured import Snapshot, fingerprint
from gemm._numba.child_compiler import _Packer
from tests.rerun import new_shell, shown


def _copied(args):
    return [x.copy("K") if isinstance(x, np.ndarray) else x for x in map(unwrapped, args)]


def _is_sound(kernel, grid, block, args, shared_bytes):
    try:
        report = gemm.trace(kernel, card="H100")[grid, block, 0, shared_bytes](*_copied(args))
    except gemm.TraceError:
        return False
    return {finding.kind for finding in report.findings} <= {"float64"}


def save(chapter, file):
    seen, saved, prepare, run = set(), [], Engine.__init__, Engine.run

    def note_args(engine, function, args, *more, **named):
        prepare(engine, function, args, *more, **named)
        engine.args = args

    def note_launch(engine, launch, *more, **named):
        kernel, kinds = engine.function.jitted, engine.arguments.types.values()
        if kernel and (key := (fingerprint(kernel), *map(signature, kinds))) not in seen:
            seen.add(key)
            given = kernel, launch.grid, launch.block, _copied(engine.args), launch.shared_bytes
            if _is_sound(*given):
                packer = _Packer(Snapshot())  # now, since a later cell may change its globals
                packer.dump((given, packer.sources))
                saved.append(packer.file.getvalue())
        return run(engine, launch, *more, **named)

    shell = new_shell()
    with mock.patch.multiple(Engine, __init__=note_args, run=note_launch):
        for cell in nbformat.read(chapter, 4).cells:
            if cell.cell_type == "code":
                shown(shell, cell.source)
    Path(file).write_bytes(pickle.dumps(saved))


def load(file):
    """Each `(kernel, grid, block, args, shared_bytes)`."""
    for launch, sources in map(pickle.loads, pickle.loads(Path(file).read_bytes())):
        linecache.cache.update({name: (0, None, lines, name) for name, lines in sources.items()})
        yield launch


if __name__ == "__main__":
    save(*sys.argv[1:])
