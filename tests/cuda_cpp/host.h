// Enough of CUDA for g++ to run a printed kernel. A block's threads are coroutines.
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __constant__ const
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ static
using std::isfinite, std::isinf, std::isnan, std::min, std::max, std::fmod, std::fmin, std::fmax;
using std::rint, std::copysign;

static struct Three { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
static struct Thread { ucontext_t context; enum { READY, IN_WARP, IN_BLOCK, DONE } state; } threads[1024];
static char stacks[1024][1 << 16];
static ucontext_t scheduler;
alignas(16) static char dynamic_memory[1 << 18];
static unsigned running, dynamic_bytes;
static std::function<void()> work;

static void wait_as(decltype(Thread::state) state) {
    threads[running].state = state;
    swapcontext(&threads[running].context, &scheduler);
}
static void __syncthreads() { wait_as(Thread::IN_BLOCK); }
static void __syncwarp(unsigned = 0) { wait_as(Thread::IN_WARP); }
static void exit_thread() { wait_as(Thread::DONE); }
static void __threadfence() {}

static void run_grid(const unsigned* sizes, std::function<void()> kernel) {
    gridDim = {sizes[0], sizes[1], sizes[2]}, blockDim = {sizes[3], sizes[4], sizes[5]};
    work = kernel;
    unsigned count = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned b = 0; b < gridDim.x * gridDim.y * gridDim.z; ++b) {
        blockIdx = {b % gridDim.x, b / gridDim.x % gridDim.y, b / gridDim.x / gridDim.y};
        for (unsigned t = 0; t < count; ++t) {
            getcontext(&threads[t].context);
            threads[t].context.uc_stack = {stacks[t], 0, sizeof stacks[t]};
            makecontext(&threads[t].context, [] { work(), exit_thread(); }, 0);
            threads[t].state = Thread::READY;
        }
        for (;;) {
            auto next = Thread::DONE;
            for (unsigned t = 0; t < count; ++t) next = min(next, threads[t].state);
            if (next == Thread::DONE) break;
            for (running = 0; running < count; ++running) {
                unsigned t = running;
                threadIdx = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
                if (threads[t].state == next) swapcontext(&scheduler, &threads[t].context);
            }
        }
    }
}

template <typename T> T from_lane(T value, int lane) {
    static T offered[1024];
    offered[running] = value;
    __syncwarp();
    T found = lane >= 0 && lane < 32 ? offered[running / 32 * 32 + lane] : value;
    __syncwarp();
    return found;
}
template <typename T> T __shfl_sync(unsigned, T x, int lane) { return from_lane(x, lane & 31); }
template <typename T> T __shfl_up_sync(unsigned, T x, int by) { return from_lane(x, running % 32 - by); }
template <typename T> T __shfl_down_sync(unsigned, T x, int by) { return from_lane(x, running % 32 + by); }
template <typename T> T __shfl_xor_sync(unsigned, T x, int by) { return from_lane(x, running % 32 ^ by); }

#define ATOMIC(name, result) \
    template <typename T, typename U> T name(T* at, U given) { T old = *at, x = given; *at = result; return old; }
ATOMIC(atomicAdd, old + x) ATOMIC(atomicSub, old - x) ATOMIC(atomicExch, x) ATOMIC(atomicOr, old | x)
ATOMIC(atomicMax, max(old, x)) ATOMIC(atomicMin, min(old, x))
ATOMIC(atomicXor, old ^ x) ATOMIC(atomicInc, old >= x ? 0 : old + 1)
template <typename T, typename U, typename V>
T atomicCAS(T* at, U old, V x) { return atomicExch(at, *at == (T)old ? (T)x : *at); }

static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static int __clz(int x) { return x ? __builtin_clz(x) : 32; }
static int __ffs(int x) { return __builtin_ffs(x); }
static int __float_as_int(float x) { int bits; memcpy(&bits, &x, 4); return bits; }
static float __int_as_float(int bits) { float x; memcpy(&x, &bits, 4); return x; }
static unsigned __float_as_uint(float x) { return __float_as_int(x); }
struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
