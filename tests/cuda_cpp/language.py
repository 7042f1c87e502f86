"""Kernel bodies whose meaning differs from that of the C++ that looks most like them.

They run as 2 blocks of 32 threads. `x` is float32, `k` int32 with both signs, `m` an 8 x 8 matrix,
`f` a column-major one and `s` a strided one, `n` is -7, and `out` is float64.
"""

import numpy as np

from tests.tracer.sources import cell, kernel

HELPERS = """
import collections, enum
Pair = collections.namedtuple("Pair", "low high")
class Colour(enum.IntEnum):
    RED, BLUE = 1, 2
WEIGHTS, TABLE, NULL, LOW = (0.5, 2.0, -1.0), np.arange(12.0).reshape(3, 4), 3, -math.inf
TABLE[2, 3] = math.inf
GRID_OF = ((1, 2), (3, 4), (5, 6))
device = cuda.jit(device=True)

@device
def bump(counts, j):
    counts[j] += 1
    return counts[j]

@device
def ordered(a, b):
    if a < b:
        return a, b
    return b, a

@device
def mixed(a):
    return a * 2, float32(a) / float32(4), Pair(a, 0.5)

@device
def rotated(three):
    three = (three[1], three[2], three[0])
    return three

@device
def maybe(a):
    if a > 0:
        return a * 0.5

@device
def either(a, b, first):
    if first:
        return a
    return b

@device
def factorial(n):
    return 1 if n <= 1 else n * factorial(n - 1)

@device
def fibonacci(n):
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)

@device
def exp(row, scale=2, *rest):
    return math.exp(row[-1] / 64) * scale + len(rest)

@cuda.jit(device=True, inline="always")
def item(items, place, double):
    if double:
        return items[place] * 2.5
    return items[place]

@device
def positive(a):
    if a < 0:
        raise ValueError("negative")
    return a
"""

BODIES = {
    "floor division": "out[i] = k[i] // 3 + 100 * (k[i] % 5) + 1e4 * (i // n) + 1e6 * (i % n)",
    "dividing by zero": "out[i] = 9 // (k[i] % 3) + 9 % (t % 2) + uint64(i) // uint64(t % 2)",
    "a zero that is no size": """
        out[i] = 7 // min(i, x.size) + 9 % len(x[i + 1 :]) + t // (m.shape[1] * x.size)
        for j in range(x.size + 1):
            out[i] += 99 // j + 5 % (x.size - j)
        """,
    "float floor": "out[i] = (x[i] - 9) // 2.5 + (x[i] - 9.0) % -1.5 + divmod(k[i], 4)[1]",
    "below zero": "out[i] = (t - 5) // 2 + (cuda.threadIdx.x - 9) % 4 + (t - 3 < 0)",
    "negated": "out[i] = -cuda.threadIdx.x + ~cuda.blockDim.x + 0.5 * (cuda.blockIdx.x - 1)",
    "signed against unsigned": "out[i] = (k[i] < cuda.threadIdx.x) + min(k[i], cuda.blockDim.x)",
    "widening": "out[i] = k[i] * 2**30 + t * 2**27 * 16 + (t << 31) + k[i] * k[i] * 99_999_999",
    "wrapping": "out[i] = int8(k[i] * 9) + uint8(k[i]) + int32(i << 29) + uint32(k[i]) % 1000",
    "a hash": """
        h = uint64(i) * uint64(0x9E3779B97F4A7C15)
        h ^= h >> uint64(29)
        out[i] = x[h % uint64(64)] + int64(h) % 7 + (i * 6364136223846793005) % 11
        """,
    "a generator that overflows": """
        state, factor = n * i, n * 912_345_678_901_234
        for j in range(30):
            state = state * factor + n
            out[i] += (state > 0) + x[state >> 58]
        """,
    "a hash that overflows, and then indexes": """
        h, j = 5381, 0
        while j < 40:
            h, j = h * 31 + k[j] + (k[j] << 3), j + 1
        _, h = x, (h << 5) + h + t
        if h < 0 or h >= 64:
            h %= 64
        out[i] = x[h] + k[i] ** 41 % 9 + factorial(t + 15) % 11 + h**2
        """,
    "the ends of a type": """
        wide, narrow = cuda.local.array(2, int64), cuda.local.array(1, int32)
        wide[0], wide[1], narrow[0] = -(2**63), 2**63 - 1, -(2**31)
        low, high = wide[0], wide[1]
        out[i] = (high + t > 0) + (low - t) % 7 + -low % 11 + abs(low) % 13 + high**2
        out[i] += -narrow[0] % 17 + abs(narrow[0]) % 19 + np.bitwise_or(t, 1) + wide.sum()
        out[i] += low % (n + 6) + low // (n + 6) % 5
        out[i] += (int64(uint32(-t)) * uint32(-3)) % 23 + (high + high) // 2**60
        """,
    "true division": "out[i] = t / 4 + k[i] / n + x[i] / 3 + float32(i) / float32(7)",
    "float32": "out[i] = x[i] * float32(0.1) + math.sqrt(x[i]) - x[i] ** 2 + (x[i] + 1) ** -2",
    "powers": "out[i] = 2 ** (t % 40) + k[i] ** 3 + k[i] ** 2 + x[i] ** 0.5 + (k[i] | 1) ** -1",
    "rounding": "out[i] = round(x[i] / 2) + int(-x[i] / 3) + math.floor(-x[i]) + round(i / 7, 2)",
    "negative indices": "out[i] = x[-1] + x[k[i]] + m[-2, t % 8 - 8] + x[i - 1] + x[n] + x[-i - 1]",
    "guards": """
        if i > 0 and i < x.size - 1:
            out[i] = x[i - 1] + x[x.size - 1 - i]
        elif i != 0:
            out[i] = x[i - 70]
        j = t
        if j >= 4:
            j = j - 8
            out[i] += x[j - 4]
        """,
    "a fact that a loop spoils": """
        j = int64(t)
        if j >= 1:
            for _ in range(3):
                out[i] += x[j - 1] + (j - 1) // 2
                j -= 2
        """,
    "a fact that a store spoils": """
        if out[i] >= 0 and k[i] >= 0:
            k[i] = -3
            out[i] = x[k[i]] + k[i] % 2
        """,
    "layouts": "out[i] = f[t % 8, t // 8] + s[t % 4, -1] + m.T[1, t % 8] + f[2][t % 8] + s.T[2, 1]",
    "slices": """
        row, rest = m[t % 8, ::-1], x[k[i] : 100]
        out[i] = row[1] + len(rest) + 100 * x[n:i:3].size + m[1:, 2][-1] + x[i::-2].sum()
        out[i] += x[:: k[i] | 1][0] + m[..., 3][t % 8] + x[:n][-1] + len(x[50 : k[i] : -3])
        """,
    "a slice that shrinks": """
        rest = x[:]
        while rest.size > t:
            out[i] += rest[0]
            rest = rest[rest.size // 2 + 1 :]
        """,
    "views": """
        cube = x.reshape(4, -1, 2)
        out[i] = cube[t % 4, t // 4, 1] + m.flat[i] + x.view(np.uint8)[4 * i + 3] + m.strides[0]
        out[i] += float32(x[i]).view(int32) % 1000 + f.flat[t]
        """,
    "a choice of arrays": """
        source = m[1] if t % 2 else f[:, 2]
        a, b = x, m[3]
        for _ in range(t % 3):
            a, b = b, a
        out[i] = source[-3] + a[-1] + (x, m[0])[t % 2][5] + either(x, m[2], t % 3 == 0)[-2]
        """,
    "rows of a shared array": """
        tile = cuda.shared.array((2, 4, 8), float32)
        tile[0, t // 8][t % 8], tile[-1][t // 8, t % 8] = x[i], t
        cuda.syncthreads()
        half = tile[t % 2]
        out[i] = half[1:3, ::2][1, -1] + half.T[3, 1] + exp(tile[1, 2]) + half[1:][0, 2]
        """,
    "changing types": """
        v = 0
        for j in range(t % 4):
            v += x[j]
        w = 2**53 + 1 + t
        odd = w % 2
        if t > 20:
            w = 0.5
        v = int32(v)
        v = v / 2
        out[i] = v + odd + w % 4
        """,
    "a parameter that changes": "if t % 2:\n    n = n / 2\nx = x[2:]\nout[i] = n + x[0] + len(x)",
    "swaps": """
        a, b = 0, 1
        for _ in range(t):
            a, b = b, a + b
        own = cuda.local.array(3, int64)
        own[0], own[1], own[2] = 2, 0, 1
        own[0], own[1] = own[1], own[0]
        j = 0
        j, own[j] = 2, j + 7
        c = d = own[2] + 1
        out[i] = a + own[0] + 10 * own[1] + 100 * own[2] + c * d
        """,
    "order of effects": """
        own = cuda.local.array(4, int64)
        own[:] = 0
        a = own[0] + 10 * bump(own, 0) + 100 * own[0] + 1000 * bump(own, 0)
        own[bump(own, 1)] += 5
        own[2] = bump(own, 3) ** 2 * 1 + 0 * bump(own, 3)
        unused = bump(own, 3)
        b = 0 < bump(own, 0) < 4 < bump(own, 0) or bump(own, 2) > 0
        out[i] = a + b + own[0] * 1e4 + own[1] * 1e5 + own[2] * 1e6 + own[3] * 1e7
        """,
    "the loop's variable": """
        stop, total = t % 5, 0
        for j in range(stop):
            stop += 1
            total += j
            j = 10
        for last in range(1, t % 4 + 2):
            pass
        for t in range(t % 3, 7, 2):
            total += t
        for j in range(3, k[i] % 9, k[i] % 2 * 4 - 2):
            total += x[j - 3]
        out[i] = total + 100 * last + 1000 * t
        """,
    "carried round a loop": """
        for j in range(3):
            if j == 0:
                before = x[i]
            out[i] += before
            before = float32(j)
        """,
    "else after a loop": """
        for j in range(4):
            while j * t > 40:
                break
            else:
                continue
            break
        else:
            j = -1
        out[i] = j
        """,
    "a test that needs statements": """
        j = 0
        while ordered(j, t)[0] < 5 and ordered(j, 9)[1] == 9:
            j += 1
        out[i] = j + (ordered(t, 3)[1] if t % 2 else -1)
        """,
    "other loops": """
        for j, (a, b) in enumerate(zip(m[t % 8], f[1]), 1):
            out[i] += j * a * b
        for j, (a, b) in enumerate(zip(x[k[i] :: 9], x[::-1])):
            out[i] += j * a - b
        for w in WEIGHTS:
            out[i] *= w
        for p, q in GRID_OF:
            out[i] += p * q
        for row in m:
            out[i] += row[t % 8]
        for y, z in np.ndindex(2, 3):
            out[i] += TABLE[y, z - 3]
        steps = range(t, 0, -7)
        for j in steps:
            out[i] += j + len(steps)
        """,
    "tuples": """
        low, high = ordered(k[i], t)
        three = (x[i], x[0], x[-1])
        three = rotated(three)
        three = (three[2], three[0], three[1] + three[0])
        twice, quarter, pair = mixed(i)
        high, low = ordered(low - 9, -high)
        out[i] = low + 2 * high + three[t % 3 - 2] + twice + quarter + pair.low * pair.high
        out[i] += WEIGHTS[t % 3] + GRID_OF[t % 3][1] + ((t, 1) < (9, i)) + (t in (1, 5))
        out[i] += max(three)
        """,
    "none": "v = maybe(k[i])\nout[i] = -1 if v is None else v + 1",
    "and, or": "out[i] = (k[i] % 3 and x[i]) + (t % 2 or k[i]) + (not t % 5) + (t > 3 and i)",
    "recursion": "out[i] = factorial(t % 9) + fibonacci(i % 7)",
    "constant arguments": """
        both = (x[i], t)
        out[i] = item(both, 0, True) + item(both, 1, False) + exp(x, 3, t, t) + exp(m[1], scale=0.5)
        """,
    "closures": """
        def scaled(v):
            return v * t + n  # of the kernel
        shift = lambda v: scaled(v) - 1
        out[i] = shift(x[i]) + shift(2)
        """,
    "match": """
        match k[i] % 6:
            case 0 | 1:
                out[i] = 10
            case Colour.BLUE if t > 9:
                out[i] = 20
            case other:
                out[i] = other
        """,
    "reserved names": """
        double, float, int, wrap, min_, x_size, threadIdx, αβ = 1.5, t, i, 3, 4, 5, 6, NULL  # \\
        expf, INT8_MAX, M_2_SQRTPI, café, 数据 = math.exp(x[0]), t, t, t, t
        x_size += INT8_MAX + M_2_SQRTPI + café + 数据
        out[i] = double * float + int + x[wrap - t] + min(min_, x_size) + threadIdx + αβ + expf
        """,
    "whole arrays": """
        own = cuda.local.array((2, 3), float32)
        own[:] = 1
        own[1, :2] = (x[i], x[0])
        out[i] = own.sum() + m[t % 8].mean() + max(k[:5]) + np.argmax(f[1]) + (3 in k)
        """,
    "math": """
        whole, (fraction, power) = math.modf(x[i] / 3)[1], math.frexp(x[i])
        out[i] = whole + fraction * power + math.atan2(i, n) + math.radians(x[i]) + math.erf(t / 9)
        out[i] += max(LOW, np.maximum(x[i], 9)) + math.isnan(math.nan) + math.ldexp(x[i], 2)
        out[i] += math.pi + abs(k[i]) + cuda.fma(x[i], x[i], x[0]) + cuda.selp(t % 2, 1.5, 2.5)
        """,
    "bits": """
        out[i] = cuda.popc(k[i]) + cuda.clz(uint8(t)) + cuda.ffs(t) + cuda.popc(int64(k[i]))
        out[i] += (k[i] >> 2) + (k[i] & 0xFFFFFFF0) + (t & -4 | 1) + (t ^ k[i]) + (1 << t + 20)
        """,
    "complex numbers": """
        z = complex(x[i], float32(1)) * (2 - 1j)
        out[i] = abs(z * z + t) + z.conjugate().imag + cmath.exp(z / 99).real + cmath.phase(z)
        out[i] += 99 * (z**2 == z * z) + ((z / 99) ** 3).real
        """,
    "atomics": """
        cuda.atomic.add(out, -1, x[i])
        cuda.atomic.max(out, t % 3, x[i])
        cuda.atomic.sub(out, 9, 1)
        cuda.atomic.min(k, 0, -t)
        """,
}
RAISING = "assert t != 3, 'three'\nout[i] = 1\nout[i] = positive(k[i])"
ONLY_COMPILED = {  # the CPU's stand-ins lack these, so only a GPU runs them
    "halves": """
        h = np.float16(x[i])
        g = cuda.fp16.hfma(h, h, np.float16(1)) + math.sqrt(abs(-h))
        out[i] = (g if g > h else max(g, h)) + np.float16(i) + int(h) + cuda.fp16.hrcp(h)
        """,
    "warps": """
        ayes, (peers, alike) = cuda.ballot_sync(-1, t % 3 == 0), cuda.match_all_sync(-1, t // 40)
        out[i] = ayes + peers + alike + cuda.any_sync(-1, t > 30) + cuda.eq_sync(-1, t < 9)
        out[i] += cuda.match_any_sync(-1, k[i] % 2) + cuda.syncthreads_count(t % 2) + cuda.laneid
        out[i] += cuda.lanemask_lt() + cuda.brev(uint32(t)) + cuda.shfl_sync(0xFFFFFFFF, i, 3)
        """,
    "libdevice": """
        out[i] = cuda.libdevice.rsqrtf(x[i]) + cuda.libdevice.fast_expf(-x[i]) + cuda.ldcg(x, i)
        out[i] += cuda.libdevice.float2int_rd(x[i] / 3) + cuda.libdevice.sincosf(x[i])[1]
        out[i] += cuda.libdevice.powi(0.5, t) + cuda.fp16.hfma(x[0], x[1], x[2])
        cuda.nanosleep(10)
        cuda.threadfence_system()
        """,
    "wider atomics": """
        wide = cuda.shared.array(4, int64)
        wide[t % 4] = 0
        cuda.syncthreads()
        cuda.atomic.add(wide, 0, n)
        cuda.atomic.sub(wide, 1, t)
        cuda.atomic.xor(wide, 2, i)
        cuda.atomic.inc(wide.view(uint64), 3, 9)
        cuda.syncthreads()
        out[i] = wide[t % 4] + cuda.atomic.cas(k, i, 5, 6) + cuda.atomic.nanmin(x, i, 3)
        """,
    "a grid's barrier": "x[i] = t\ncuda.cg.this_grid().sync()\nout[i] = x[63 - i]",
    "printing": "if i == 99:\n    print('100% \"é\"\\\\', i, (x[i], t > 1), cuda.blockIdx)",
}
NAMES = cell(HELPERS, __name__="__main__")  # Numba compiles recursion only in a module it can find


def arguments():
    x, m = np.arange(1, 65, dtype=np.float32), np.arange(64, dtype=np.float32).reshape(8, 8) % 13
    k = np.random.default_rng(0).integers(-40, 40, 64, np.int32)
    return x, k, m, np.asfortranarray(m * 2), (m + 1)[::2, ::-3], -7, np.zeros(64)


def launch(body):
    return kernel(body, "x, k, m, f, s, n, out", **NAMES), 2, 32, arguments()
