"""What NVIDIA's real compiler makes of each kernel."""

import json
import re

import pytest

import gemm
from tests.kernels.tilings import HOPPER_ONLY, PORTABLE

pytestmark = pytest.mark.compiler

FLOAT64_INSTRUCTION = re.compile(r"^\s*(?:@\S+\s+)?[a-z][\w.]*\.f64\b", re.MULTILINE)


@pytest.fixture(scope="module")
def ptx(python):
    done = python("-m", "tests.kernels.compile_all", NUMBA_ENABLE_CUDASIM="0")
    return json.loads(done.stdout)


def test_every_rung_compiles(ptx):
    assert set(gemm.KERNELS) <= {word for name in ptx for word in name.split()}
    assert all(".entry" in text for text in ptx.values())


def test_only_float64_kernels_hold_float64_arithmetic(ptx):
    widened = {name for name, text in ptx.items() if FLOAT64_INSTRUCTION.search(text)}
    assert widened == {name for name in ptx if name.startswith(("float64", "repack"))}


def test_no_kernel_keeps_an_array_in_local_memory(ptx):
    assert [name for name, text in ptx.items() if ".local" in text] == []


def test_the_loop_over_k_is_unrolled(ptx):
    assert ptx["float32 register_tiled"].count("fma.rn.f32") == 8 * 8 * 8
    for tiling in PORTABLE + HOPPER_ONLY:
        text = ptx[f"float32 pipelined aligned {tiling}"]
        assert text.count("fma.rn.f32") == tiling.depth * tiling.thread_rows * tiling.thread_cols


def test_aligned_accesses_are_16_bytes_wide(ptx):
    wide = {"ld.global.v4.f32", "ld.shared.v4.f32", "st.global.v4.f32"}
    for tiling in PORTABLE + HOPPER_ONLY:
        text = ptx[f"float32 pipelined aligned {tiling}"]
        adding_up = {"ld.shared.f32"} if tiling.teams > 1 or tiling in HOPPER_ONLY else set()
        assert set(re.findall(r"(?:ld\.shared|\w\w\.global)\S*\.f32", text)) == wide | adding_up


def test_static_shared_memory_fits_any_card_that_runs_the_kernel(ptx):
    for name, text in ptx.items():
        size = sum(map(int, re.findall(r"\.shared .*\.b8 \S+\[(\d+)\]", text)))
        hopper_only = name.endswith(("hopper", *map(str, HOPPER_ONLY)))
        assert size <= (227 if hopper_only else 48) * 1024, name
        assert size > 0 or "naive" in name or name == "repack"


def test_the_tensor_core_rungs_use_their_instructions(ptx):
    for instruction in ("mma.sync.aligned.m16n8k16", "ldmatrix", "cp.async.cg"):
        assert instruction in ptx["float16 tensor_core 128"]
    for instruction in ("wgmma.mma_async", "cp.async.bulk.tensor", ".reqnctapercluster 2"):
        assert instruction in ptx["float16 hopper"]


def assembler_log(text, architecture):
    """What the assembler says of this PTX, in its worst case: with no link-time optimisation."""
    from cuda.bindings import nvjitlink

    linker, code = nvjitlink.create(2, [f"-arch={architecture}", "-verbose"]), text.encode()
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, code, len(code), "kernel")
        nvjitlink.complete(linker)
        log = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, log)
    finally:
        nvjitlink.destroy(linker)
    return log.decode()


def test_the_assembler_lets_wgmma_run_in_the_background(ptx):
    log = assembler_log(ptx["float16 hopper"], "sm_90a")
    assert " 0 bytes spill stores" in log
    assert "serialized" not in log
    assert "serialized" not in assembler_log(ptx["float16 sums apart hopper"], "sm_90a")
