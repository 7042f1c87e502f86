"""Put printed kernels to NVIDIA's compiler, many in one file."""

import re
from contextlib import contextmanager
from functools import partial
from unittest import mock

from gemm._engine.cuda_cpp import CudaSource
from gemm._engine.cuda_cpp.variables import signature
from gemm._engine.run.engine import Engine
from gemm._numba.choice import has_compiler


def one_file(texts):
    includes = sorted({line for text in texts for line in re.findall("#include .*\n", text)})
    bodies = (re.sub("#include .*\n", "", text) for text in texts)
    return "".join([*includes, *(f"namespace k{n} {{\n{x}}}\n" for n, x in enumerate(bodies))])


def compile_all(texts, capability=(9, 0)):
    from gemm._numba.nvrtc import compile_source

    return compile_source(one_file(texts), capability)


@contextmanager
def compiled_as_cpp():
    """Every kernel that the engine accepts meanwhile, or `to_cuda` prints, must compile as C++."""
    seen, prepare = {}, Engine.__init__
    printing = mock.patch("gemm._engine.cuda_cpp.source.CudaSource", wraps=CudaSource)

    def note(engine, function, args, *more, **named):
        prepare(engine, function, args, *more, **named)
        if not engine.program.faults:
            kinds = map(signature, engine.arguments.types.values())
            seen.setdefault((function.python, *kinds), (function, args))

    with mock.patch.object(Engine, "__init__", note), printing as printed:
        yield
    pairs = [*seen.values(), *(call.args for call in printed.call_args_list)]
    texts = sorted({CudaSource(*pair).text for pair in pairs})
    if texts and has_compiler():
        compile_all(texts)


@contextmanager
def nothing_fused():
    """Neither NVRTC nor Numba, if it is given `lto=False`, makes a fused multiply-add."""
    from numba.cuda.cudadrv import nvvm

    from gemm._numba import nvrtc

    with (
        mock.patch.object(nvrtc, "ProgramOptions", partial(nvrtc.ProgramOptions, fma=False)),
        mock.patch.object(nvvm, "compile_ir", partial(nvvm.compile_ir, fma=False)),
    ):
        yield
