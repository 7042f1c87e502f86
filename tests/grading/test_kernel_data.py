"""A kernel crosses to the judge as data, means the same there, and none of it is executed."""

import json
from contextlib import closing

import numpy as np
import pytest

import gemm
from gemm._engine.frontend.source import jitted_function
from gemm._grading.kernel_import import KernelImporter
from gemm._grading.sandbox.kernel_export import export_kernel
from gemm._grading.sandbox.values import decode, encode
from gemm._numba import ON_GPU
from gemm.exercises import ch02
from tests.exercises.course import run_cell

pytestmark = pytest.mark.skipif(ON_GPU, reason="a judge always runs on the simulator")

RICH = """
import collections, enum, math, types
import numba
from numba.cuda import grid
from gemm.intrinsics import unrolled

Sizes = collections.namedtuple("Sizes", "side kind")
SIZES, TABLE, own = Sizes(3, float32), np.arange(4.0), types.ModuleType("own")
class Mode(enum.IntEnum):
    TWICE = 2

@numba.njit
def half(x):
    return x / 2

@cuda.jit("int64(int64)", device=True)
def triple(n):
    return 3 * n

own.triple, own.ONE = triple, np.int32(1)

def make(offset):
    @cuda.jit("void(float32[::1])", launch_bounds=(64, 2), fastmath=True)
    def kernel(out):
        i = grid(1)
        for k in unrolled(2):
            out[i] += half(TABLE[i]) + own.triple(i) * Mode.TWICE + SIZES.side + offset
        out[i] += math.sqrt(numba.float32(own.ONE)) + cuda.types.int32(np.pi)
    return kernel

kernel = make(0.25)
"""
PLAIN = "@cuda.jit\ndef kernel(out):\n    out[0] = 1"


def sent(source):
    kernel = run_cell(f"import numpy as np\n{source}")["kernel"]
    return kernel, json.loads(json.dumps(export_kernel(kernel)))


def importer(data):
    return KernelImporter(ch02.idle_lanes, data, list)


def result(kernel):
    out = np.zeros(4, np.float32)
    report = gemm.debug(kernel)[1, 4](out).report
    return out.tolist(), report.counts, [finding.message for finding in report.findings]


def test_it_means_the_same():
    kernel, data = sent(RICH)
    with closing(importer(data)) as judge:
        rebuilt = judge.answer()
        assert result(rebuilt) == result(kernel)
        assert result(rebuilt)[0] == [10.5, 23.5, 36.5, 49.5]
        assert jitted_function(rebuilt).options == jitted_function(kernel).options


def test_no_decorator_default_annotation_or_hook_is_run(tmp_path):
    _, data = sent(PLAIN)
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    described = data["functions"][0]
    hook = described | {"kind": "device", "source": f"def hook(name):\n    {trap}"}
    data["functions"].append(hook)
    described["source"] = f"@cuda.jit({trap})\ndef kernel(out: {trap} = {trap}):\n    own.lost"
    described["captured"] = {"own": ["module", "own", {"__getattr__": ["function", 1]}]}
    with closing(importer(data)) as judge:
        assert "no attribute `lost`" in result(judge.answer())[2][0]
    described["declared"] = [[[trap], None]]
    with closing(importer(data)) as judge, pytest.raises(ValueError, match="not a type of number"):
        judge.answer()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("way", ["np.lib.os", "cuda.random.math.pi", "cuda.types.abstract"])
def test_no_module_of_the_judges_can_be_reached(way):
    _, data = sent(PLAIN)
    data["functions"][0]["source"] = f"def kernel(out):\n    out[0] = {way}"
    data["functions"][0]["captured"]["np"] = ["module", "numpy", {}]
    data["functions"][0]["captured"]["cuda"] = ["cuda", []]
    with closing(importer(data)) as judge:
        assert "has no attribute" in result(judge.answer())[2][0]


@pytest.mark.parametrize(
    "value",
    [True, -(2**70), float("inf"), 1j, "é", (1, [2.0, None]), {"a": range(3)}, np.float16(2)],
)
def test_a_value_keeps_its_type(value):
    assert repr(decode(json.loads(json.dumps(encode(value))))) == repr(value)
