"""Hopper's copy engine (TMA), its barriers in shared memory, and `wgmma` (compute capability 9.0).

These run only on that GPU: neither the simulator nor the tracer has a meaning for them.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gemm.hardware import HOPPER
from gemm.intrinsics.base import Intrinsic

# A descriptor's high word: rows of 128 bytes are swizzled, and groups of 8 lie 1024 bytes apart.
_SWIZZLED = 1 << 30 | 1024 >> 4


class _OnHopper(Intrinsic):
    oldest = newest = HOPPER


class _Instruction(_OnHopper):
    """PTX with no result. `operands` has a letter for each argument, as in `Emitter.asm`."""

    def __init__(self, name: str, operands: str, ptx: str) -> None:
        self.name, self.operands, self.ptx = name, operands, ptx

    def lower(self, emit: Any, *args: Any) -> None:
        inputs, number = {}, 0
        for letter, value in zip(self.operands, args, strict=True):
            inputs[f"{letter}{number}"] = value
            number += len(emit.items(value))
        emit.asm(self.ptx, **inputs)


class _Address(_OnHopper):
    """`address(shared, index)`: where an element lies in the block's shared memory."""

    name = "address"
    returns = np.uint32

    def lower(self, emit: Any, *args: Any) -> Any:
        return emit.shared_address(*args).llvm


class _GlobalAddress(_OnHopper):
    """`global_address(array, index)`: where an element lies in global memory."""

    name = "global_address"
    returns = np.int64

    def lower(self, emit: Any, *args: Any) -> Any:
        return emit.global_address(*args).llvm


class _RankInPair(_OnHopper):
    """`rank_in_pair()`: 0 or 1. Calling it makes the kernel's blocks launch in clusters of two."""

    name = "rank_in_pair"
    returns = np.uint32

    def lower(self, emit: Any, *args: Any) -> Any:
        from llvmlite import ir

        from gemm._numba.nvvm import annotate

        for axis, blocks in zip("xyz", (2, 1, 1), strict=True):
            annotate(emit.builder.function, f"cluster_dim_{axis}", ir.IntType(32)(blocks))
        return emit.asm("mov.u32 $0, %cluster_ctarank;", outputs="r")[0]


def _waiting(barrier: str, phase: str) -> str:
    test = f"mbarrier.try_wait.parity.shared::cta.b64 done, [{barrier}], {phase};"
    return f"{{ .reg .pred done; AGAIN: {test} @!done bra AGAIN; }}"


def _sums(cols: int) -> int:
    """How many float32 sums each thread of a warpgroup holds."""
    return 64 * cols // 128


@dataclass(frozen=True)
class Wgmma(_OnHopper):
    """`wgmma(total, cols, a, b, adds, barrier, phase)`: four warps start a group of products.

    They first `wait_for_phase`: here, so that the jump to their width is made while they wait.
    `a` and `b` are the low words of descriptors of swizzled tiles, with rows along k or across.
    Each of `steps` moves them on by so much, and multiplies 64 x 16 by 16 x `cols`. The products
    are added to `total` if `adds`, and otherwise replace it. `cols` is one of `widths`,
    which go up in steps of 16.
    """

    widths: range
    steps: tuple[tuple[int, int], ...]
    bfloat16: bool
    a_along_k: bool
    b_along_k: bool
    name = "wgmma"

    def _group(self, cols: int, wait: str) -> str:
        kind = "bf16" if self.bfloat16 else "f16"
        sums = ", ".join(f"${i}" for i in range(_sums(cols)))
        products = "".join(
            f"wgmma.mma_async.sync.aligned.m64n{cols}k16.f32.{kind}.{kind} {{{sums}}}, "
            f"a{i}, b{i}, {1 if i else 'adds'}, 1, 1, "  # the last two are the signs of a and b
            f"{not self.a_along_k:d}, {not self.b_along_k:d}; "
            for i in range(len(self.steps))
        )
        return f"{wait} wgmma.fence.sync.aligned; {products}wgmma.commit_group.sync.aligned; "

    def lower(self, emit: Any, *args: Any) -> None:
        (total, *numbers), count, widths = args, _sums(self.widths[-1]), self.widths
        cols, a, b, adds, barrier, phase = (f"${count + i}" for i in range(6))
        ptx = f".reg .pred adds; setp.ne.b32 adds, {adds}, 0; .reg .b32 x; "
        for i, step in enumerate(self.steps):
            for name, first, offset in zip("ab", (a, b), step, strict=True):
                ptx += f".reg .b64 {name}{i}; add.u32 x, {first}, {offset}; "
                ptx += f"mov.b64 {name}{i}, {{x, {_SWIZZLED}}}; "
        if len(widths) > 1:  # an instruction's width is part of its name, so jump to the right one
            ptx += f"sub.u32 x, {cols}, {widths[0]}; shr.u32 x, x, 4; "
            ptx += f"WIDTHS: .branchtargets {', '.join(f'W{n}' for n in widths)}; "
            ptx += "brx.idx.uni x, WIDTHS; "
        wait = _waiting(barrier, phase)
        ptx += "bra.uni DONE; ".join(f"W{n}: {self._group(n, wait)}" for n in widths)
        operands = {f"r{count + i}": number for i, number in enumerate(numbers)}
        emit.asm_in_place(f"{{ {ptx}DONE: }}", total, count, **operands)


@dataclass(frozen=True)
class WaitWgmma(_OnHopper):
    """`wait_wgmma(total, pending)`: wait for all but the newest `pending` committed groups.

    `total` may be read only once none is pending.
    """

    cols: int
    name = "wait_wgmma"

    def lower(self, emit: Any, *args: Any) -> None:
        (total, pending), count = args, _sums(self.cols)
        ptx = f"wgmma.wait_group.sync.aligned ${count};"
        emit.asm_in_place(ptx, total, count, **{f"n{count}": pending})


address = _Address()
global_address = _GlobalAddress()
rank_in_pair = _RankInPair()

# A barrier here is 8 bytes of shared memory, named by its address. It flips between phases 0 and
# 1 each time that its arrivals, and any bytes that it was told to expect, are all in.
init_barrier = _Instruction(  # (barrier, arrivals)
    "init_barrier", "rr", "mbarrier.init.shared::cta.b64 [$0], $1;"
)
arrive = _Instruction("arrive", "r", "mbarrier.arrive.shared::cta.b64 _, [$0];")
expect_bytes = _Instruction(  # (barrier, bytes); also counts as an arrival
    "expect_bytes", "rr", "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;"
)
arrive_in_block = _Instruction(  # (barrier, rank of the block that holds it)
    "arrive_in_block",
    "rr",
    "{ .reg .b32 there; mapa.shared::cluster.u32 there, $0, $1; "
    "mbarrier.arrive.shared::cluster.b64 _, [there]; }",
)
wait_for_phase = _Instruction(  # (barrier, phase that must have ended)
    "wait_for_phase", "rr", _waiting("$0", "$1")
)
sync_pair = _Instruction("sync_pair", "", "barrier.cluster.arrive; barrier.cluster.wait;")
sync_warpgroup = _Instruction("sync_warpgroup", "r", "bar.sync $0, 128;")  # (a number, 1 to 15)

# A box's place is a tuple: three indices into the batch, then its top row and its left column.
_PLACE = "{$5, $4, $3, $2, $1}"
_LOAD = "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
load_box = _Instruction(  # (tensor map, place, shared address, barrier)
    "load_box", "lrrr", f"{_LOAD} [$6], [$0, {_PLACE}], [$7];"
)
load_box_for_pair = _Instruction(  # the same, into both blocks
    "load_box_for_pair", "lrrr", f"{_LOAD}.multicast::cluster [$6], [$0, {_PLACE}], [$7], 3;"
)
store_box = _Instruction(  # (tensor map, place, shared address)
    "store_box",
    "lrr",
    f"cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [$0, {_PLACE}], [$6]; "
    "cp.async.bulk.commit_group;",
)
copy_out = _Instruction(  # (global address, shared address, whether to): 16 bits, with no branch
    "copy_out",
    "lrr",
    "{ .reg .b16 x; .reg .pred wanted; setp.ne.b32 wanted, $2, 0; ld.shared.b16 x, [$1]; "
    "@wanted st.global.b16 [$0], x; }",
)
prefetch_map = _Instruction("prefetch_map", "l", "prefetch.tensormap [$0];")
wait_stores = _Instruction(  # (how many of the newest may still be reading shared memory)
    "wait_stores", "n", "cp.async.bulk.wait_group.read $0;"
)
# Makes this thread's ordinary writes to shared memory visible to the copy engine.
publish_shared = _Instruction("publish_shared", "", "fence.proxy.async.shared::cta;")


@cache
def store_square(bfloat16: bool, transposed: bool) -> Intrinsic:
    """(shared address, 8 sums): a warp rounds 16 x 16 to 16 bits. It undoes `load_fragments`."""
    kind = "bf16x2" if bfloat16 else "f16x2"
    rounding = "".join(f"cvt.rn.{kind}.f32 x{i}, ${2 * i + 2}, ${2 * i + 1}; " for i in range(4))
    trans = ".trans" if transposed else ""
    store = f"stmatrix.sync.aligned.m8n8.x4{trans}.shared.b16 [$0], {{x0, x1, x2, x3}};"
    return _Instruction(f"store_{kind}{trans}", "rff", f"{{ .reg .b32 x<4>; {rounding}{store} }}")
