import pytest

pytestmark = pytest.mark.gpu

COUNT_COMPILATIONS = """
import gemm, numpy as np
from numba.cuda import dispatcher
compile, compiled = dispatcher.compile_cuda, []
dispatcher.compile_cuda = lambda *args, **options: compiled.append(1) or compile(*args, **options)
for dtype in ("f4", "f2"):
    ones = np.ones((2048, 2048), dtype)
    assert (gemm.matmul(ones, ones) == 2048).all()
print(len(compiled))
"""


def test_a_later_process_loads_kernels_from_disk(python, tmp_path):
    runs = [python("-c", COUNT_COMPILATIONS, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [int(run.stdout) > 0 for run in runs] == [True, False]
    assert [run.stderr for run in runs] == ["", ""]


def test_a_kernel_with_a_users_function_in_it_is_never_saved(python, tmp_path):
    program = (
        "import gemm; print(gemm.matmul([[2]], [[3]], epilogue=(lambda c: lambda x: c * x)({})))"
    )
    runs = [python("-c", program.format(c), NUMBA_CACHE_DIR=str(tmp_path)) for c in (2, 3)]
    assert [run.stdout for run in runs] == ["[[12.]]\n", "[[18.]]\n"]
    assert not [*tmp_path.rglob("*.cubin.z")]


USES_OF_ONE_KERNEL = """
import sys, gemm, numpy as np
from gemm.kernels import naive_gemm
ones = gemm.cuda.to_device(np.ones((2, 8, 8), "f4"))[:, :4, :4]
caller = gemm.cuda.jit(lambda a, b, c: naive_gemm(a, b, c))
for use in sys.argv[1:]:
    out = gemm.cuda.to_device(np.zeros((2, 8, 8), "f4"))
    c = out[:, :4, :4]
    if use == "batch":
        gemm.matmul(ones, ones, out=c, kernel="naive")
    elif use == "single":
        gemm.matmul(ones[0], ones[0], out=c[0], kernel="naive")
    else:
        {"launch": naive_gemm, "call": caller}[use][1, (4, 4)](ones[0], ones[0], c[0])
    assert (out.copy_to_host()[0, :4, :4] == 4).all()
"""


@pytest.mark.parametrize(
    "uses", ["single batch call", "batch single launch", "launch batch", "call single"]
)
def test_no_use_of_a_textbook_kernel_spoils_a_later_one(python, tmp_path, uses):
    python("-c", USES_OF_ONE_KERNEL, *uses.split(), NUMBA_CACHE_DIR=str(tmp_path))


MULTIPLY = "import gemm; assert gemm.matmul([[2]], [[3]]) == 6\n"
SPLIT = "import gemm, numpy; x = numpy.ones(10**6); assert gemm.matmul(x, x) == 10**6\n"


@pytest.mark.parametrize("ending", ["gemm.cuda.close()", "gemm.cuda.current_context().reset()"])
def test_matmul_works_again_after_numba_lets_go_of_the_gpu(python, ending):
    python(
        "-c",
        f"{SPLIT}{ending}\n" * 2
        + SPLIT
        + "assert gemm.matmul([[2]], [[3.0]], kernel='naive') == 6",
    )


@pytest.mark.parametrize("harm", ["empty", "folder"])
def test_a_cache_that_cannot_be_used_is_done_without(python, tmp_path, harm):
    python("-c", MULTIPLY, NUMBA_CACHE_DIR=str(tmp_path))
    (data,) = tmp_path.rglob("*.cubin.z")
    data.unlink()
    (data.touch if harm == "empty" else data.mkdir)()  # a folder can be neither read nor replaced
    python("-c", MULTIPLY, NUMBA_CACHE_DIR=str(tmp_path))
