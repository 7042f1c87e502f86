"""The C++ gives the engine's results. g++ runs it here, and NVIDIA's compilers must accept it."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import gemm
from tests.cuda_cpp import language, on_host
from tests.cuda_cpp.compiling import compile_all
from tests.cuda_cpp.launches import LANGUAGE, SOLUTIONS, TUTORIALS, random_launches
from tests.cuda_cpp.results import assert_alike
from tests.timed import DEVELOPMENT, HELD_OUT
from tests.tracer.sources import kernel

needs_gcc = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("g++"), reason="needs g++ on Linux"
)
slow = pytest.mark.slow
# A coroutine that spins never lets the lock's holder run, and a CPU's conversions do not saturate.
NEED_A_GPU = ("a spin lock", "integers wrap and round as on the GPU")


def printed(launch):
    function, _, _, args, *_ = launch()
    return gemm.to_cuda(function, *args)


@needs_gcc
@pytest.mark.parametrize(
    "launches",
    [
        pytest.param({name: LANGUAGE[name] for name in language.BODIES}, id="language"),
        pytest.param(random_launches(range(3)), id="random", marks=slow),
        pytest.param(TUTORIALS | SOLUTIONS, id="course", marks=slow),
    ],
)
def test_on_the_cpu_it_gives_the_engines_results(launches, tmp_path, capfd):
    sources = {name: printed(make) for name, make in launches.items() if name not in NEED_A_GPU}
    sources = {name: source for name, source in sources.items() if on_host.runs_on_host(source)}
    assert len(sources) > 0.7 * len(launches)
    for name, run in zip(sources, on_host.build([*sources.values()], tmp_path), strict=True):
        function, grid, block, expected, shared_bytes = (*launches[name](), 0)[:5]
        gemm.trace(function)[grid, block, 0, shared_bytes](*expected)
        run(grid, block, found := launches[name]()[3], shared_bytes)
        try:
            assert_alike(found, expected, any_order="atomic" in sources[name].text)
            assert "runtime error" not in capfd.readouterr().err
        except AssertionError as error:
            pytest.fail(f"{name}: {error}\n{sources[name].text}")


@needs_gcc
def test_an_exception_ends_its_thread(tmp_path):
    function, grid, block, args = language.launch(language.RAISING)
    on_host.build([gemm.to_cuda(function, *args)], tmp_path)[0](grid, block, args)
    k, out = args[1], args[-1]
    assert np.array_equal(out, np.where(np.arange(64) % 32 == 3, 0, np.where(k < 0, 1, k)))


@slow
@pytest.mark.compiler
def test_every_kernel_compiles():
    launches = LANGUAGE | TUTORIALS | SOLUTIONS | DEVELOPMENT | HELD_OUT
    texts = {printed(make).text for make in launches.values()}
    assert compile_all(sorted(texts)).count(b".text._ZN") >= len(texts) > 200


@slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_builds_a_program_for_every_kind_of_argument(tmp_path):
    body = """
        extra = cuda.shared.array(0, float32)
        extra[t] = start[i] + half[i] + same[-1] + flags[i] + z[i].real + pair[0] + pair[1][i]
        cuda.cg.this_grid().sync()
        assert none is None and nothing.size == 0
        points[i].mass = half[i] = extra[0] + large[i] + math.inf
        """
    x, points = np.arange(8, dtype="f4"), np.ones(8, np.dtype([("id", "i4"), ("mass", "f8")], True))
    names = "start, half, same, flags, z, pair, none, nothing, points, large"
    args = x, x.astype("f2"), x[::-2], x > 3, x * 1j, (2.5, x + 1), None, x[:0], points
    source = gemm.to_cuda(kernel(body, names), *args, np.linspace(0, 1, 10**5))
    path = source.save(tmp_path / "my kernel.cu", 1, 8, shared_bytes=60_000)
    command = path.read_text().split("\n")[0].partition(":")[2].replace("native", "sm_80")
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "my kernel").exists()
