"""A `main` for a printed kernel: it makes the arguments, launches, checks for errors and times."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gemm._engine.cuda_cpp.arithmetic import assigned
from gemm._engine.cuda_cpp.code import is_native, literal, type_name
from gemm._engine.cuda_cpp.helpers import needed_by
from gemm._engine.cuda_cpp.layout import INDENT, identifier, remark, words, wrapped
from gemm._engine.cuda_cpp.printer import KernelParameter
from gemm._engine.cuda_cpp.reserved import LIBRARY_NAMES
from gemm._engine.cuda_cpp.unit import table
from gemm._engine.run.lanes import Launch
from gemm._engine.run.memory import View
from gemm.hardware import PORTABLE_SHARED_BYTES

# The most elements that are written into the file. Integers may be indices, so more are kept.
MOST_FLOATS, MOST_INTEGERS = 2**16, 2**22
TIMED_LAUNCHES = 10

TOOLS = r"""
#define CHECK(call)                                                                         \
    do {                                                                                    \
        cudaError_t status = (call);                                                        \
        if (status != cudaSuccess) {                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
            exit(1);                                                                        \
        }                                                                                   \
    } while (0)

template <typename T>
void copy_to_device(T* device, const std::vector<T>& host) {
    CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
}

template <typename T>
T* to_device(const std::vector<T>& host) {
    T* device;
    CHECK(cudaMalloc(&device, host.size() * sizeof(T)));
    copy_to_device(device, host);
    return device;
}

template <typename T>
void print_sum(const char* name, const T* device, size_t count) {
    std::vector<T> host(count);
    CHECK(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    double sum = 0;
    for (T value : host) sum += (double)value;
    printf("sum of %s: %.9g\n", name, sum);
}
"""
RANDOM = """
template <typename T>
std::vector<T> random_values(size_t count, double low, double high) {
    std::vector<T> values(count);
    for (T& value : values) value = (T)(low + (high - low) * (rand() / (RAND_MAX + 1.0)));
    return values;
}
"""
TIMING = """
// Time it. Each launch starts from the same values.
cudaEvent_t start, stop;
CHECK(cudaEventCreate(&start));
CHECK(cudaEventCreate(&stop));
float best_ms = INFINITY;
for (int run = 0; run < {runs}; ++run) {{
{restore}    CHECK(cudaEventRecord(start));
    launch();
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float ms;
    CHECK(cudaEventElapsedTime(&ms, start, stop));
    best_ms = fminf(best_ms, ms);
}}
printf("{name}: %.4f ms, the best of {runs} launches\\n", best_ms);
"""


class DeviceBuffer(NamedTuple):
    name: str
    host: str
    values: np.ndarray


def _contents(buffer: DeviceBuffer, taken: set[str]) -> tuple[list[str], str]:
    """The lines that make the host's copy, and any function that they call for its values."""
    values, kind = buffer.values, type_name(buffer.values.dtype)
    vector = f"std::vector<{kind}>"
    if not values.size or not np.ptp(values.view(f"u{values.itemsize}")):
        each = f", {literal(values[0])}" if values.size else ""
        return [f"{vector} {buffer.host}({values.size}{each});"], ""
    if values.size <= (MOST_INTEGERS if values.dtype.kind in "iu" else MOST_FLOATS):
        taken.add(name := identifier(f"values_of_{buffer.name}", taken))
        plain = values if is_native(values.dtype) else values.astype(np.float32)
        listed = f"static const {type_name(plain.dtype)} values[] = {table(plain)};"
        body = f"{listed}\nreturn {vector}(values, values + {values.size});"
        body = INDENT + body.replace("\n", f"\n{INDENT}")
        return [f"{vector} {buffer.host} = {name}();"], f"{vector} {name}() {{\n{body}\n}}"
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    low, high = (low, high) if values.dtype.kind not in "iu" else (int(low), int(high) + 1)
    comment = f"// {buffer.name} is too large to list, so these are random values in its range."
    made = f"random_values<{kind}>({values.size}, {float(low)!r}, {float(high)!r})"
    return [comment, f"{vector} {buffer.host} = {made};"], ""


def _buffer(views: Sequence[View], name: str, taken: set[str]) -> DeviceBuffer:
    """Arguments that overlap lie in one. Where their types differ, it is made of bytes."""
    memory, dtypes = views[0].array.buffer, {view.dtype for view in views}  # type: ignore[union-attr]
    dtype = dtypes.pop().type().real.dtype if len(dtypes) == 1 else np.dtype("u1")
    dtype = np.dtype("u1") if dtype.kind == "b" else dtype  # a vector of bool is packed into bits
    taken.add(host := identifier(f"host_{name}", taken))
    return DeviceBuffer(name, host, memory.typed(dtype)[: memory.size // dtype.itemsize])


def _launching(name: str, arguments: list[str], launch: Launch, cooperative: bool) -> list[str]:
    grid, block = (", ".join(map(str, sizes)) for sizes in (launch.grid, launch.block))
    lines, shared = [f"dim3 grid({grid}), block({block});"], launch.shared_bytes
    if shared > PORTABLE_SHARED_BYTES // 2:
        attribute = "cudaFuncAttributeMaxDynamicSharedMemorySize"
        lines.append(f"CHECK(cudaFuncSetAttribute({name}, {attribute}, {shared}));")
    sizes = f"grid, block, {shared}" if shared else "grid, block"
    body = [f"{name}<<<{sizes}>>>({', '.join(arguments)});", "CHECK(cudaGetLastError());"]
    if cooperative:
        body = [
            f"void* arguments[] = {{{', '.join(f'&{one}' for one in arguments)}}};",
            f"CHECK(cudaLaunchCooperativeKernel((void*){name}, grid, block, arguments, {shared}));",
        ]
    lines += ["auto launch = [&] {", *(INDENT + line for line in body), "};", "launch();"]
    return [*lines, "CHECK(cudaDeviceSynchronize());  // a fault within the kernel shows here"]


def host_program(
    kernel: str,
    name: str,
    file: str,
    given: Sequence[tuple[KernelParameter, Any]],
    launch: Launch,
    cooperative: bool,
) -> str:
    taken = {name, *LIBRARY_NAMES, *words(f"{TIMING} to_device copy_to_device print_sum")}
    taken |= {"random_values", "grid", "block", "arguments"}
    lines, arguments, tables = list[str](), list[str](), list[str]()
    buffers: dict[Any, DeviceBuffer] = {}
    written: dict[str, DeviceBuffer] = {}
    for parameter, value in given:
        taken.add(own := identifier(parameter.name, taken))
        arguments.append(own)
        kind = type_name(parameter.variable.dtype)
        if not isinstance(value, View):
            lines.append(f"{kind} {own} = {assigned(literal(value), value.dtype)};")
            continue
        memory = value.array.buffer  # type: ignore[union-attr]
        if memory not in buffers:
            views = [v for _, v in given if isinstance(v, View) and v.array.buffer is memory]  # type: ignore[union-attr]
            whole = len(views) == 1 and not value.offset and value.dtype.kind not in "bc"
            taken.add(label := own if whole else identifier(f"all_of_{own}", taken))
            buffer = buffers[memory] = _buffer(views, label, taken)
            making, function = _contents(buffer, taken)
            tables += filter(None, [function])
            stored = type_name(buffer.values.dtype)
            lines += [*making, f"{stored}* {label} = to_device({buffer.host});"]
        buffer = buffers[memory]
        if buffer.name != own:
            lines.append(f"{kind}* {own} = ({kind}*){buffer.name} + {value.offset};")
        if parameter.variable.written:
            written[buffer.name] = buffer

    lines += ["", *_launching(name, arguments, launch, cooperative)]
    lines += (f'print_sum("{b.name}", {b.name}, {b.host}.size());' for b in written.values())
    restore = "".join(f"{INDENT}copy_to_device({b.name}, {b.host});\n" for b in written.values())
    lines += TIMING.format(runs=TIMED_LAUNCHES, restore=restore, name=name).split("\n")
    lines += (f"CHECK(cudaFree({buffer.name}));" for buffer in buffers.values())
    body = "".join(f"{part.text}\n" for line in lines for part in wrapped(INDENT, line))

    stem = shlex.quote(file.removesuffix(".cu"))
    commands = {
        "Build": f"nvcc -std=c++17 -arch=native -lineinfo -o {stem} {shlex.quote(file)}",
        "Run": f"./{stem}",
        "Check": f"compute-sanitizer ./{stem}",
        "Profile": f"ncu --launch-count 1 ./{stem}",
    }
    top = "".join(
        remark(f" {what + ':':9}{' '.join(how.split())}") + "\n" for what, how in commands.items()
    )
    includes = "".join(f"#include <{one}>\n" for one in ("cmath", "cstdio", "cstdlib", "vector"))
    includes += "".join(f"{x}\n" for x in needed_by(body) if "#include" in x and x not in kernel)
    declarations = "".join(f"{function.partition(' {')[0]};\n" for function in tables)
    tools = TOOLS + RANDOM * ("random_values" in body)
    parts = [top, includes, kernel + tools, declarations, f"int main() {{\n{body}}}\n"]
    return "\n".join([*filter(None, parts), *(f"{function}\n" for function in tables)])
