"""How the C++ reads, and what `to_cuda` refuses."""

import numpy as np
import pytest

import gemm
from gemm._numba import ON_GPU
from gemm.kernels.naive import naive_gemm
from gemm.kernels.register_tiled import register_tiled_gemm
from gemm.kernels.worked.tensor_cores import tensor_cores
from tests.tracer.sources import cell, kernel

X, A = np.zeros(8, np.float32), np.zeros((4, 4), np.float32)
NAIVE = """\
__global__ void naive_gemm(const float* a, long long a_cols, const float* b, long long b_cols,
        float* c, long long c_rows, long long c_cols) {
    long long col = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < c_rows && col < c_cols) {
        float total = 0.0f;
        for (long long k = 0; k < a_cols; ++k) {
            total += a[row * a_cols + k] * b[k * b_cols + col];
        }
        c[row * c_cols + col] = total;
    }
}
"""


def text(body):
    return gemm.to_cuda(kernel(body), X, X).text


def test_the_naive_product_is_the_textbooks_whatever_the_sizes():
    other = np.zeros((3, 500), np.float32)
    assert gemm.to_cuda(naive_gemm, A, A, A).text == NAIVE
    assert gemm.to_cuda(naive_gemm, other, other, other).text == NAIVE


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("out[i] = x[i // 2 % 3]", "out[i] = x[i / 2 % 3];"),
        ("out[i] = x[i - 1]", "out[i] = x[wrap(i - 1, x_size)];"),
        ("if i > 0:\n    out[i] = x[i - 1]", "    out[i] = x[i - 1];"),
        ("if i >= x.size:\n    return\nout[i] = x[x.size - 1 - i]", "out[i] = x[x_size - 1 - i];"),
        ("s = uint8(x[0])\nif t >= s:\n    out[t - s] = 0", "    out[t - s] = 0.0f;"),
        ("out[i] = (t - 1) % 4", "out[i] = floor_mod(t - 1, 4);"),
        ("out[i] = x[-1] * 2", "out[i] = x[x_size - 1] * 2.0;"),
        ("out[t] = t * t", "out[t] = t * t;"),
        ("out[t] = t << 30", "out[t] = (long long)t << 30;"),
        ("s = 16\nwhile s > 0:\n    out[t % s] = 1\n    s //= 2", "    s /= 2;"),
        (
            "v = 0  # so far\nfor j in range(3):\n    v += x[j]\nout[0] = v",
            "double v = 0.0;  // so far",
        ),
        ("h = int(x[0])\nh = h * 31 + t\nout[h % 8] = 0", "h = h * 31ULL + t;"),
        ("n = int(x[0])\nj = i * n + t\nout[j] = 0", "long long j = i * n + t;"),
        ("n = int(x[0])\nif i < n * n - 1:\n    out[i] = 0", "if (i < n * n - 1) {"),
        ("v = 0\nfor a in x.view(int32):\n    v += a\nout[0] = v", "    v += a;"),
        ("out[t] = x[i * x.size // (x.size * 2)]", "out[t] = x[i * x_size / (x_size * 2)];"),
        ("for v in x[t::2]:\n    out[i] += v", "    float v = items[v_index * 2];"),
        ("café_θ = x[0]\nout[0] = café_θ", "out[0] = cafe_theta;"),
        ("cuda.atomic.add(out, t, 1)", "atomicAdd(&out[t], 1.0f);"),
        ("out[t] = 1  # C:\\\nout[0] = 2", "out[t] = 1.0f;  // C:\\ ."),
    ],
)
def test_it_is_plain_c_where_that_means_the_same(body, line):
    assert f"\n    {line}\n" in text(body)


def test_a_device_function_is_printed_once_for_all_its_constants():
    printed = gemm.to_cuda(register_tiled_gemm, A, A, A).text
    assert printed.count("__device__ void add_outer_product") == 1
    assert "add_outer_product(total, from_b, tile_a, tile_b, 7);" in printed
    assert "__shared__ float tile_a[side][DEPTH];" in printed


def test_intrinsics_become_inline_ptx():
    printed = gemm.to_cuda(tensor_cores, A.astype("f2"), A.astype("f2"), A).text
    for part in ("mma.sync.aligned", "wait_copies<0>();", "#pragma unroll", "*(float2*)array"):
        assert part in printed


def test_in_a_notebook_each_line_stands_beside_its_own_and_stays_text():
    html = gemm.to_cuda(kernel("out[i] = x[i]  # <script>$1$</script>"), X, X)._repr_html_()
    (row,) = (row for row in html.split("<tr>") if "script" in row)
    assert [side.count("&lt;script&gt;") for side in row.split("</td><td>")] == [1, 1]
    assert "<script>" not in html


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("out[i] = [1][0]", "(?s)cannot contain a list.*out\\[i\\] = \\[1\\]"),
        ("out[i] = (j := t)", "line 4 of kernel: this cannot be printed as C\\+\\+"),
        ("pass\nwait_copies(t)", "line 5 of kernel: .*must be a constant"),
    ],
)
def test_what_cannot_be_printed_names_its_line(body, problem):
    with pytest.raises(gemm.TraceError, match=problem):
        text(body)


def test_mistaken_calls_say_what_is_wrong(tmp_path):
    source = gemm.to_cuda(naive_gemm, A, A, A)
    with pytest.raises(TypeError, match=r"expected a @cuda\.jit kernel"):
        gemm.to_cuda(3, A)
    with pytest.raises(TypeError, match="wrong arguments for naive_gemm"):
        gemm.to_cuda(naive_gemm, A)
    with pytest.raises(TypeError, match=r"\(row-major\) as `b`, not .*\(column-major\)"):
        source[1, 1](A, A.T, A)
    with pytest.raises(ValueError, match="2,048 threads"):
        source.save(tmp_path / "mine.cu", 1, 2048)
    assert not list(tmp_path.iterdir())
    if not ON_GPU:
        with pytest.raises(RuntimeError, match="needs a GPU"):
            source[1, 1](A, A, A)


def test_saving_again_spares_an_edited_program(tmp_path):
    source = gemm.to_cuda(cell("@cuda.jit\ndef main(x):\n    x[0] = 1")["main"], X)
    first = source.save(tmp_path / "mine.cu", 1, 32)
    assert f"{source.name}<<<grid, block>>>(x);" in first.read_text()
    assert source.save(tmp_path / "mine.cu", 2, 32) == first
    first.write_text("// mine")
    assert source.save(tmp_path / "mine.cu", 3, 32) != first
    assert first.read_text() == "// mine"
