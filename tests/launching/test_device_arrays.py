"""With no GPU, a device array is as strict as a real one, and knows what has been written."""

import ast
import importlib.util
import operator
from pathlib import Path

import numpy as np
import pytest

import gemm
from gemm import cuda
from gemm._engine import execute
from gemm._engine.run import engine
from gemm._numba.adapter import simulated_storage

LARGE = 300_000  # enough to be used in place


@cuda.jit
def fill(x, step):
    if cuda.grid(1) * step < x.size:
        x[cuda.grid(1) * step] = 1


def test_its_public_names_are_the_real_classes():
    if not (package := importlib.util.find_spec("numba_cuda")):
        pytest.skip("needs numba-cuda's source")
    source = Path(package.origin).parent / "numba/cuda/cudadrv/devicearray.py"
    classes = ("DeviceNDArrayBase", "DeviceNDArray")
    real = set()
    for kind in ast.parse(source.read_bytes()).body:
        if getattr(kind, "name", "") in classes:
            real |= {node.name for node in kind.body if isinstance(node, ast.FunctionDef)}
            stored = (n for n in ast.walk(kind) if isinstance(getattr(n, "ctx", 0), ast.Store))
            real |= {node.attr for node in stored if isinstance(node, ast.Attribute)}
    ours = set(dir(array := cuda.device_array(1)))
    assert {name for name in ours ^ real if not name.startswith("_")} == set()
    assert isinstance(array, cuda.devicearray.DeviceNDArray)


@pytest.mark.parametrize(
    ("use", "kind"),
    [
        (lambda d: d.max(), AttributeError),
        (lambda d: d.astype(int), AttributeError),
        (lambda d: d - d, TypeError),
        (lambda d: 2 * d, TypeError),
        (lambda d: 2 + d, TypeError),
        (lambda d: operator.iadd(d, 1), TypeError),
        (lambda d: -d, TypeError),
        (lambda d: d > 0, TypeError),
        (lambda d: d[[0, 1]], TypeError),
        (lambda d: d[None], TypeError),
    ],
)
def test_what_only_numpy_has_points_to_copy_to_host(use, kind):
    with pytest.raises(kind, match="copy_to_host"):
        use(cuda.to_device(np.ones(4)))


def test_what_works_on_a_gpu_works():
    host = np.arange(12.0).reshape(3, 4)
    d = cuda.to_device(host)
    for result, expected in [
        (d[1:, ::2], host[1:, ::2]),
        (d.T, host.T),
        (d.reshape(-1, 6), host.reshape(2, 6)),
        (d.ravel().view(np.int64), host.ravel().view(np.int64)),
        (list(d.ravel().split(5))[2], [10, 11]),
        (d[:1].squeeze(), host[0]),
        (cuda.to_device(np.asfortranarray(host)), host),
        (cuda.to_device(np.broadcast_to(host[0], (2, 4))), [host[0]] * 2),
        (cuda.from_cuda_array_interface(d[1].__cuda_array_interface__), host[1]),
        (cuda.to_device([1, 2]), [1, 2]),
        (cuda.to_device(np.float32(3)), 3),
        (cuda.to_device(host[:0]), host[:0]),
    ]:
        np.testing.assert_array_equal(result.copy_to_host(), expected)
    assert (d[-1, 2], np.max(d), (host + d).sum(), sum(d[0])) == (10, 11, 132, 6)
    d.T[0, 0] = 99  # a copy
    d[1], d[2, ::2] = d[0], -1
    assert np.asarray(d).tolist() == [[0, 1, 2, 3], [0, 1, 2, 3], [-1, 9, -1, 11]]
    assert cuda.device_array_like(host[:, ::2].T).strides == (8, 16)
    with pytest.raises(TypeError, match="dtype"):
        d.copy_to_host(host.astype(np.float32))
    with pytest.raises(ValueError, match="non-contiguous"):
        cuda.to_device(host[:, ::2])


@pytest.mark.parametrize("size", [64, LARGE])
def test_copying_back_what_nothing_wrote_warns_once(size):
    out = cuda.device_array(size, np.float32)
    fill[-(-size // 512), 256](out, 2)
    out[::2].copy_to_host()
    assert out[2] == 1
    with pytest.warns(gemm.KernelWarning, match=rf"{size // 2:,} of {size:,} .* first at \[1\]"):
        out.copy_to_host()
    out.copy_to_host()
    with pytest.warns(gemm.KernelWarning, match="an element that nothing has written"):
        out[1]
    (second := cuda.to_device(np.ones(size, np.float32))).copy_to_device(out)
    with pytest.warns(gemm.KernelWarning, match="nothing has written"):
        np.asarray(second)


def test_an_out_argument_that_is_partly_written_warns():
    fill[1, 4](cuda.Out(np.zeros(4)), 1)
    with pytest.warns(gemm.KernelWarning, match="fill copies back 2 of 4"):
        fill[1, 4](cuda.Out(np.zeros(4)), 2)


def test_a_records_fields_are_followed_and_its_padding_is_not():
    @cuda.jit
    def write(points, both):
        points[0].x = 1
        if both:
            points[0].y = 2

    points = cuda.device_array(1, np.dtype([("x", "i1"), ("y", "f8")], align=True))
    write[1, 1](points, False)
    with pytest.warns(gemm.KernelWarning, match="1 of 1"):
        points.bind().copy_to_host()
    write[1, 1](points := cuda.device_array_like(points), True)
    assert points.copy_to_host().tolist() == [(1, 2)]
    assert points[0]["y"] == 2


@pytest.mark.parametrize("size", [64, LARGE])
def test_reading_what_nothing_wrote_warns_at_any_size(size):
    @cuda.jit
    def add_one(out):
        out[out.size - 1 - cuda.grid(1)] += 1

    with pytest.warns(gemm.KernelWarning, match="uninitialized"):
        add_one[1, 32](cuda.device_array(size, np.float32))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.copy_to_device(np.ones(4)),
        lambda x: [half.copy_to_device(cuda.to_device(np.ones(2))) for half in x.split(2)],
        lambda x: cuda.to_device(np.ones(4), to=x),
        lambda x: x.__setitem__(slice(None), 1),
        lambda x: x.view(np.uint8).__setitem__(slice(None), np.ones(4).view(np.uint8)),
        lambda x: fill[1, 4](x, 1),
        lambda x: execute(fill, 1, 4, [x, 1]),
        lambda x: gemm.matmul(np.ones((2, 1)), np.ones((1, 2)), out=x.reshape(2, 2)),
    ],
)
def test_every_way_of_writing_is_noticed(write):
    write(array := cuda.device_array(4))
    assert array.copy_to_host().tolist() == [1] * 4


def test_numbas_own_launch_takes_every_kind_of_array(numbas_own_launches):
    fill[1, 4](there := cuda.device_array(4), 1)
    fill[1, 4, cuda.stream()](managed := cuda.managed_array(4), 1)
    assert there.copy_to_host().tolist() == managed.tolist() == [1] * 4


def test_a_large_array_is_not_copied_for_a_small_launch(monkeypatch):
    x, in_place, run = cuda.device_array(LARGE), [], engine.Engine.run

    def noted(self, *args, **named):
        in_place.append(np.shares_memory(self.arrays[0].buffer.bytes, simulated_storage(x)))
        return run(self, *args, **named)

    monkeypatch.setattr(engine.Engine, "run", noted)
    fill[1, 32](x[1:], 1)
    assert in_place == [True]
    assert x[1:33].copy_to_host().all()


@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_a_failed_launch_leaves_a_large_array_unwritten(error, monkeypatch):
    @cuda.jit
    def overrun(x, spill):
        x[cuda.grid(1)] = 1
        x[cuda.grid(1) + spill] = 1

    def interrupt(self):
        raise KeyboardInterrupt

    if error is KeyboardInterrupt:
        monkeypatch.setattr(engine.Arguments, "copy_back", interrupt)
    with pytest.raises(error):
        overrun[1, 32](x := cuda.device_array(LARGE), LARGE if error is IndexError else 0)
    with pytest.warns(gemm.KernelWarning, match=f"{LARGE:,} of"):
        assert not x.copy_to_host().any()


def test_one_threads_long_loop_is_followed_and_undone_like_any_launch():
    @cuda.jit
    def walk(x, out, stop):
        for i in range(stop):
            out[i] = x[0] + 1

    x, out = cuda.to_device(np.ones(1)), cuda.device_array(LARGE // 2)
    with pytest.raises(IndexError):
        walk[1, 1](x, out, out.size + 1)
    walk[1, 1, cuda.stream()](x, out, 20_000)
    with pytest.warns(gemm.KernelWarning, match="walk reads `x`"):
        x.copy_to_device(np.ones(1), cuda.stream())
    with pytest.warns(gemm.KernelWarning, match=r"first at \[20000\]"):
        assert out.copy_to_host().sum() == 40_000
