"""The printed text, compiled and launched, against what Numba makes of the same kernel."""

import re
import runpy
import shutil
import subprocess

import numpy as np
import pytest

import gemm
from gemm import cuda
from gemm.kernels.tiled import tiled_gemm
from tests.cuda_cpp import chapters
from tests.cuda_cpp.compiling import nothing_fused
from tests.cuda_cpp.launches import LANGUAGE, SOLUTIONS, TUTORIALS
from tests.cuda_cpp.results import assert_alike
from tests.test_notebooks import CHAPTERS, cells, each_chapter
from tests.timed import DEVELOPMENT, HELD_OUT

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:.*(Grid size|Host array used)")]
LAUNCHES = SOLUTIONS | TUTORIALS | HELD_OUT | DEVELOPMENT
CHAOTIC = ("mandelbrot", "julia")  # they magnify a last bit, which fusing decides


def on_device(args):
    return [cuda.to_device(x) if isinstance(x, np.ndarray) else x for x in args]


def on_host(args):
    return [x.copy_to_host() for x in args if hasattr(x, "copy_to_host")]


@pytest.mark.parametrize("name", LANGUAGE)
def test_it_gives_the_engines_results(name):
    kernel, grid, block, args = LANGUAGE[name]()
    expected = LANGUAGE[name]()[3]
    gemm.trace(kernel)[grid, block](*expected)
    gemm.to_cuda(kernel, *args)[grid, block](*args)
    assert_alike(args, expected)


def assert_numbas_results(kernel, grid, block, args, shared_bytes=0):
    source, results = gemm.to_cuda(kernel, *args), []
    for form in (source, kernel):
        given = on_device(args)
        form[grid, block, 0, shared_bytes](*given)
        results.append(on_host(given))
    assert_alike(*results, any_order="atomic" in source.text, label=source.name)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LAUNCHES if name not in CHAOTIC])
def test_it_gives_numbas_results(name):
    assert_numbas_results(*LAUNCHES[name]())


@pytest.mark.slow
@pytest.mark.parametrize("name", CHAOTIC)
def test_with_nothing_fused_even_a_chaotic_loop_gives_numbas_results(name):
    kernel, *launch = LAUNCHES[name]()
    with nothing_fused():
        assert_numbas_results(cuda.jit(kernel.py_func, lto=False), *launch)


@pytest.mark.slow
@each_chapter
def test_a_chapters_kernels_give_numbas_results(path, python, tmp_path):
    python("-m", chapters.__name__, path, tmp_path / "saved", NUMBA_ENABLE_CUDASIM="1")
    for launch in chapters.load(tmp_path / "saved"):
        assert_numbas_results(*launch)


def test_one_text_serves_other_sizes_on_any_stream():
    source, stream = gemm.to_cuda(tiled_gemm, *[np.zeros((2, 2), np.float32)] * 3), cuda.stream()
    a, c = np.arange(40 * 40, dtype=np.float32).reshape(40, 40) % 7, np.zeros((40, 40), np.float32)
    source[(3, 3), (16, 16), stream](a, cuda.to_device(a), c)
    assert np.array_equal(c, a @ a)


@pytest.mark.parametrize(("library", "named"), [("torch", {"device": "cuda"}), ("cupy", {})])
def test_it_takes_another_librarys_arrays(library, named):
    make = pytest.importorskip(library, reason=f"{library} is not installed").asarray
    a = np.arange(40 * 40, dtype=np.float32).reshape(40, 40) % 7
    theirs, c = make(a, **named), make(np.zeros((40, 60), np.float32), **named)
    args = theirs, theirs.T, c[:, 20:]
    gemm.to_cuda(tiled_gemm, *args)[(3, 3), (16, 16)](*args)
    assert np.array_equal(c.tolist(), np.hstack([np.zeros((40, 20)), a @ a.T]))


def test_the_chapters_triton_kernel_multiplies(tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    pytest.importorskip("triton", reason="Triton is not installed")
    prose = "".join(cell.source for cell in cells(CHAPTERS[17], "markdown"))
    (file := tmp_path / "listing.py").write_text(re.findall("(?s)(import triton.*?)```", prose)[0])
    a, b, c = (torch.rand(shape, device="cuda") for shape in [(70, 45), (45, 100), (70, 100)])
    runpy.run_path(str(file))["tiled_product"][4, 3](a, b, c, 70, 100, 45, TILE=32)
    np.testing.assert_allclose(c.tolist(), (a.double() @ b.double()).tolist(), rtol=2e-6)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_saved_program_runs(tmp_path):
    a, c = np.arange(40 * 40, dtype=np.float32).reshape(40, 40) % 7, np.zeros((40, 40), np.float32)
    path = gemm.to_cuda(tiled_gemm, a, a, c).save(tmp_path / "mine.cu", (3, 3), (16, 16))
    build, run = (line.partition(":")[2] for line in path.read_text().split("\n")[:2])
    printed = subprocess.check_output(f"{build} && {run}", shell=True, cwd=tmp_path, text=True)
    assert printed.startswith(f"sum of c: {(a @ a).sum(dtype=int)}\ntiled_gemm: ")
