"""The few definitions that a kernel's text may need before it. Only those that it names appear."""

from gemm._engine.cuda_cpp.layout import words

HEADERS = {
    "cuda_fp16.h": {"__half", "__half2float", "__float2half", "__double2half"},
    "cuda_bf16.h": {"__nv_bfloat16", "__bfloat162float"},
    "cuda/std/complex": {"complex"},
    "cooperative_groups.h": {"cooperative_groups"},
}


def _atomic(name: str, new: str) -> str:
    return f"""\
template <typename T>
__device__ T {name}(T* address, T value) {{
    return atomic_update(address, [=](T old) {{ return {new}; }});
}}"""


HELPERS = {
    "INFINITY": """\
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif""",
    "NAN": """\
#ifndef NAN
#define NAN __int_as_float(0x7fffffff)
#endif""",
    "wrap": """\
// Python counts a negative index from the end.
__device__ inline long long wrap(long long index, long long size) {
    return index < 0 ? index + size : index;
}""",
    "floor_div": """\
// Python's // rounds down, where C's / rounds toward zero. Numba gives 0 for a divisor of 0.
__device__ inline long long floor_div(long long a, long long b) {
    if (b == 0 || b == -1) return (unsigned long long)a * b;  // a / -1 may overflow
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}""",
    "floor_mod": """\
// Python's % takes the divisor's sign, where C's takes the dividend's. Numba gives 0 for a % 0.
__device__ inline long long floor_mod(long long a, long long b) {
    long long rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}""",
    "unsigned_div": """\
// Numba gives 0 for a divisor of 0.
__device__ inline unsigned long long unsigned_div(unsigned long long a, unsigned long long b) {
    return b == 0 ? 0 : a / b;
}""",
    "unsigned_mod": """\
// Numba gives 0 for a % 0.
__device__ inline unsigned long long unsigned_mod(unsigned long long a, unsigned long long b) {
    return b == 0 ? 0 : a % b;
}""",
    "real_floor_div": """\
// Python's // of floats.
template <typename T>
__device__ T real_floor_div(T a, T b) {
    if (b == 0) return a / b;
    T rest = fmod(a, b);
    T quotient = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(T(0), a / b) : quotient;
}""",
    "real_floor_mod": """\
// Python's % of floats, which takes the divisor's sign.
template <typename T>
__device__ T real_floor_mod(T a, T b) {
    T rest = fmod(a, b);
    return rest == 0 ? copysign(T(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
}""",
    "square": """\
template <typename T>
__device__ T square(T x) {
    return x * x;
}""",
    "power": """\
// Python's ** of a float and an integer, by repeated squaring.
template <typename T>
__device__ T power(T base, long long exponent) {
    T result = 1;
    for (long long n = llabs(exponent); n > 0; n /= 2, base *= base) {
        if (n % 2) result *= base;
    }
    return exponent < 0 ? 1 / result : result;
}""",
    "complex_power": """\
// Numba works a square out exactly.
template <typename T>
__device__ T complex_power(T base, T exponent) {
    return exponent == T(2) ? base * base : cuda::std::pow(base, exponent);
}""",
    "integer_power": """\
// Python's ** of integers, by repeated squaring. Only unsigned numbers may overflow in C++.
__device__ inline long long integer_power(unsigned long long base, long long exponent) {
    if (exponent < 0) return base == 1 || base == -1ULL ? (exponent % 2 ? base : 1) : 0;
    unsigned long long result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) {
        if (exponent % 2) result *= base;
    }
    return result;
}""",
    "wrapping_abs": """\
// Unlike llabs, it is defined for the lowest number, which it leaves as it is.
__device__ inline long long wrapping_abs(long long x) {
    return x < 0 ? -(unsigned long long)x : x;
}""",
    "round_to": """\
// Python's round(x, digits).
__device__ inline double round_to(double x, long long digits) {
    double scale = exp10((double)llabs(digits));
    double scaled = digits < 0 ? x / scale : x * scale;
    if (!isfinite(scaled)) return x;
    return digits < 0 ? rint(scaled) * scale : rint(scaled) / scale;
}""",
    "maximum": """\
// NumPy's: unlike fmax, it passes a NaN on.
template <typename T>
__device__ T maximum(T a, T b) {
    return a >= b || a != a ? a : b;
}""",
    "minimum": """\
// NumPy's: unlike fmin, it passes a NaN on.
template <typename T>
__device__ T minimum(T a, T b) {
    return a <= b || a != a ? a : b;
}""",
    "bit_cast": """\
template <typename To, typename From>
__device__ To bit_cast(From value) {
    To same_bits;
    memcpy(&same_bits, &value, sizeof same_bits);
    return same_bits;
}""",
    "lane_id": """\
__device__ inline int lane_id() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
}""",
    "dynamic_shared_bytes": """\
// The launch's third parameter.
__device__ inline unsigned dynamic_shared_bytes() {
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}""",
    "end_thread": """\
// What Numba does with an exception, unless debug=True.
__device__ inline void end_thread() {
    asm volatile("exit;");
}""",
    "atomic_update": """\
// An atomic that CUDA lacks: compare and swap, until no other thread has come between.
template <typename T, typename Update>
__device__ T atomic_update(T* address, Update update) {
    for (T old = *address;;) {
        if constexpr (sizeof(T) == 4) {
            int expected = bit_cast<int>(old);
            int found = atomicCAS((int*)address, expected, bit_cast<int>(update(old)));
            if (found == expected) return old;
            old = bit_cast<T>(found);
        } else {
            using Bits = unsigned long long;
            Bits expected = bit_cast<Bits>(old);
            Bits found = atomicCAS((Bits*)address, expected, bit_cast<Bits>(update(old)));
            if (found == expected) return old;
            old = bit_cast<T>(found);
        }
    }
}""",
    "atomic_max": _atomic("atomic_max", "old < value ? value : old"),
    "atomic_min": _atomic("atomic_min", "old > value ? value : old"),
    "atomic_nanmax": _atomic("atomic_nanmax", "fmax(old, value)"),
    "atomic_nanmin": _atomic("atomic_nanmin", "fmin(old, value)"),
    "atomic_inc": _atomic("atomic_inc", "old >= value ? 0 : old + 1"),
    "atomic_dec": _atomic("atomic_dec", "old == 0 || old > value ? value : old - 1"),
}


def needed_by(text: str) -> list[str]:
    """The includes and the definitions, in the order in which they must stand."""
    names, definitions = words(text), []
    for name, definition in reversed(HELPERS.items()):
        if name in names:
            definitions.append(definition)
            names |= words(definition)
    includes = "\n".join(f"#include <{file}>" for file, uses in HEADERS.items() if uses & names)
    return [*filter(None, [includes]), *definitions[::-1]]
