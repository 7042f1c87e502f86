"""Run printed kernels on the CPU: g++ compiles many at once, against the stand-ins of host.h."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np

from gemm._engine.checks.limits import as_sizes
from gemm._engine.cuda_cpp.arguments import UncopiedArguments
from gemm._engine.cuda_cpp.code import type_name
from gemm._engine.cuda_cpp.source import _bound
from gemm._engine.run.memory import View

HEADER = Path(__file__).with_name("host.h")
UNDEFINED = ["-fsanitize=signed-integer-overflow,shift-base"]  # each is reported on stderr
ONLY_ON_A_GPU = re.compile(
    r"\basm\b|__half|__nv_b|cooperative_groups|__syncthreads_|__activemask"
    r"|__(ballot|any|all|uni|match_\w+)_sync|__ld|__st|rsqrt|__(exp|fdivide|pow|sin|cos|log)f"
)


def for_host(source):
    text = source.text.replace('asm volatile("exit;")', "exit_thread()")
    text = re.sub(r"asm.*dynamic_smem_size.*", "bytes = dynamic_bytes;", text)
    text = re.sub(r"extern __shared__ \S+ (.*) (\w+)\[\]", r"\1* \2 = (\1*)dynamic_memory", text)
    return re.sub(r"#include .*|cuda::(?=std)", "", text)


def runs_on_host(source):
    return not ONLY_ON_A_GPU.search(for_host(source))


def _entry(number, source):
    kinds = [
        type_name(one.variable.dtype) + "*" * (one.variable.extents is not None)
        for one in source._kernel.parameters
    ]
    args = ", ".join(f"*({kind}*)args[{place}]" for place, kind in enumerate(kinds))
    return f"""namespace k{number} {{\n{for_host(source)}}}
extern "C" void run{number}(const unsigned* sizes, int shared_bytes, void** args) {{
    dynamic_bytes = shared_bytes;
    run_grid(sizes, [=] {{ k{number}::{source.name}({args.replace("cuda::", "")}); }});
}}\n"""


def build(sources, folder):
    """For each, a function of the grid, the block and the arguments."""
    file, library = folder / "kernels.cpp", folder / "kernels.so"
    complex_numbers = "#include <complex>\n" * any("complex" in one.text for one in sources)
    entries = "".join(_entry(*pair) for pair in enumerate(sources))
    file.write_text(f'#include "{HEADER}"\n{complex_numbers}{entries}', encoding="utf-8")
    options = ["-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-w", *UNDEFINED]
    done = subprocess.run(["g++", *options, "-o", library, file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:4000]
    loaded = ctypes.CDLL(str(library))

    def launcher(number, source):
        def launch(grid, block, args, shared_bytes=0):
            arguments = UncopiedArguments(*_bound(source._function, args))
            addresses = {given.array: np.uint64(given.pointer) for given in arguments._given}
            values = source._values(arguments)
            cells = [np.array(addresses[v.array] if isinstance(v, View) else v) for v in values]
            pointers = np.array([cell.ctypes.data for cell in cells], np.uintp)
            sizes = np.array([(*as_sizes(one), 1, 1)[:3] for one in (grid, block)], np.uint32)
            getattr(loaded, f"run{number}")(sizes.ctypes, shared_bytes, pointers.ctypes)

        return launch

    return [launcher(*pair) for pair in enumerate(sources)]
