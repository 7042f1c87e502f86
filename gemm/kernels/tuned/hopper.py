"""Rung 6: Hopper's copy engine feeds its tensor cores, and threads do little but keep order.

A block stays on its SM and works through many tiles of C. In it, one *producer* thread asks the
copy engine for tiles of A and B, and *consumer* warpgroups of 128 threads multiply them, 64 rows
each. They meet at a ring of shared buffers, each with a "full" and an "empty" barrier. Blocks can
work in pairs, one above the other in C, so each tile of B is fetched once and delivered to both.
A launch says how wide its tiles are, so that they can fill whole waves of blocks.

Where the copy engine cannot read a factor's rows, *loader* warpgroups replace the producer, and
take turns at `realigning` its tiles.

To emulate float32 it is given `splitting`'s pieces: in each phase, 32 steps of high and 32 of low.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32, int64, uint32, uint64

from gemm._numba import Array, Kernel, cuda
from gemm._numba.views import BFLOAT16
from gemm.hardware import ceil_div, round_up
from gemm.intrinsics import unrolled
from gemm.intrinsics.hopper import (
    WaitWgmma,
    Wgmma,
    address,
    arrive,
    arrive_in_block,
    copy_out,
    expect_bytes,
    global_address,
    init_barrier,
    load_box,
    load_box_for_pair,
    prefetch_map,
    publish_shared,
    rank_in_pair,
    store_box,
    store_square,
    sync_pair,
    sync_warpgroup,
    wait_for_phase,
    wait_stores,
)
from gemm.intrinsics.overlap import let_next_kernel_start, wait_for_last_kernel
from gemm.kernels.steps.ch15a_pieces import shift_for
from gemm.kernels.tuned.access import clamped, make_finish, make_write, narrow
from gemm.kernels.tuned.problem import SINGLE, Form
from gemm.kernels.tuned.realigning import make_realigning
from gemm.kernels.tuned.sharing import device, in_bands, place_in_batch

BOX = 64  # the copy engine moves boxes 64 elements wide: one swizzled row of 128 bytes
DEPTH = BOX  # of a phase, along k
MOST_STAGES = 12
SHARED_BYTES = 226 * 1024  # all that a block can have, less room for its barriers
BAND = 16  # tiles, for `in_bands`
# The steps of A and B that a phase multiplies. Of pieces, the small terms come first.
STEPS = ((0, 0), (1, 1), (2, 2), (3, 3))
STEPS_OF_PIECES = ((2, 0), (3, 1), (0, 2), (1, 3), (0, 0), (1, 1))


class Ring(NamedTuple):
    """A block's tile of C, and how it is fed."""

    rows: int
    cols: int
    blocks: int = 1  # that share each tile of B: 1 or 2
    loaders: int = 0  # warpgroups, for one block alone
    widest: int = 0  # if given, one kernel serves for any `cols` up to this, in steps of 16
    boxed: bool = True  # whether C leaves through shared memory, or straight from registers
    turned: bool = False  # whether its boxes are transposed on the way, for a column-major C

    @property
    def threads(self) -> int:
        return self.rows // 64 * 128 + (128 * self.loaders or 32)

    @property
    def depth(self) -> int:
        return DEPTH

    @property
    def widths(self) -> range:
        return range(16 if self.widest else self.cols, (self.widest or self.cols) + 1, 16)

    @property
    def lines(self) -> int:
        """Of 128 bytes, for the ring: all of shared memory but the boxes of C."""
        if self.loaders:  # a stage for each, so that a buffer has just one writer
            return self.loaders * (self.rows + self.cols)
        return SHARED_BYTES // 128 - 2 * self.rows

    def sizes(self, m: int, n: int, b_along_k: bool) -> tuple[int, ...]:
        """For a launch: `cols`, a stage's lines, the stages, and the jobs down and across C."""
        height = self.rows + (self.cols if b_along_k else round_up(self.cols, BOX))
        down, across = ceil_div(m, self.blocks * self.rows), ceil_div(n, self.cols)
        return self.cols, height, min(self.lines // height, MOST_STAGES), down, across

    def boxes(self, is_a: bool, along_k: bool, lines: int) -> list[tuple[int, int]]:
        """The shapes of a factor's whole boxes, its last, and a tile's last. `lines` is M or N."""
        side, blocks = (self.rows, 1) if is_a else (self.cols, self.blocks)
        last = (round_up(lines, 8) - 1) % side + 1
        if along_k:
            return [(side // blocks, BOX), (last, BOX), (last, BOX)]
        return [(DEPTH // blocks, x % BOX or BOX) for x in (BOX, last, side)]


@device
def descriptor(start: int) -> int:
    """Tell `wgmma` where a tile starts, and that its boxes lie 8192 bytes apart, both over 16."""
    return uint32((start & 0x3FFFF) >> 4 | (8192 >> 4) << 16)


@device
def count_lines(side: int, first: int, lines: int) -> tuple[int, bool]:
    """How many rows of A or columns of B a tile fetches, and whether they are the last.

    The copy engine is several times slower at filling in zeros than at reading. So the last tile
    asks only for what there is, through another map, and multiplies whatever lies in the rest.
    """
    rest = narrow(max((lines + 7 & -8) - first, 0))
    return min(rest, int32(side)), rest <= int32(side)


@cache
def _make_load(widest: int, along_k: bool, blocks: int) -> Any:
    """The asking for this block's share of a tile. `maps` are those of `Ring.boxes`."""
    load = load_box if blocks == 1 else load_box_for_pair

    @device
    def load_tile(into: int, maps: Any, spot: Any, k0: int, rank: int, full: int) -> None:
        at, first, side, (count, is_last) = spot
        y = rank * uint32((side if along_k else DEPTH) // blocks) if blocks > 1 else 0
        if not along_k:
            for box in unrolled((widest + BOX - 1) // BOX):
                if count > box * BOX:
                    matrix = (
                        maps[0] if count >= box * BOX + BOX else maps[1] if is_last else maps[2]
                    )
                    place = at[1], at[2], at[3], k0 + y, first + box * BOX
                    load(matrix, place, into + 128 * (y + box * DEPTH), full)
        elif count == side:
            load(maps[0], (at[1], at[2], at[3], first + y, k0), into + 128 * y, full)
        elif count > 0 and y == 0:
            load(maps[1], (at[1], at[2], at[3], first, k0), into, full)

    return load_tile


@cache
def _make_write_out(ring: Ring, form: Form) -> Any:
    """A warpgroup finishes and stores its 64 rows of a tile. `c` ends where the tile does."""
    finish, write = (
        make_finish(form.dtype, form.ending),
        make_write(form.dtype, form.c_aligned, form.ending, 2),
    )
    widest, boxed, turned = ring.cols, ring.boxed, ring.turned
    mapped = form.c_aligned or turned
    buffers = (ring.rows // 64, 2, 64, BOX) if mapped else (ring.rows // 16, 16, BOX + 8)
    store = store_square(form.dtype == BFLOAT16, turned)

    @device
    def write_pairs(c: Array, terms: Any, top: int, left: int, sums: Array, first: int) -> None:
        """Sixteen columns, from the tile's column `first`."""
        thread = uint32(cuda.threadIdx.x) % 128
        row, col = top + thread // 32 * 16 + thread % 32 // 4, left + first + thread % 4 * 2
        for i in unrolled(4):
            write(c, terms, row + i % 2 * 8, col + i // 2 * 8, sums, first // 2 + 2 * i)

    @device
    def store_sums(place: int, sums: Array, e: int) -> None:
        left_half = sums[e], sums[e + 1], sums[e + 2], sums[e + 3]
        store(place, left_half, (sums[e + 4], sums[e + 5], sums[e + 6], sums[e + 7]))

    @device
    def send_box(to: Any, spot: Any, box: int, sums: Array) -> None:
        """`to` has C's tensor maps, for a whole box and for the last of a tile."""
        boxes, at, top, left, cols = spot
        group, thread = divmod(uint32(cuda.threadIdx.x), uint32(128))
        warp, lane = divmod(thread, uint32(32))
        if thread == 0:  # this buffer's last box must have left
            if box == 0 and (cols - 1) & BOX == 0:  # after an odd number, that is the newest
                wait_stores(0)
            else:
                wait_stores(1)
        sync_warpgroup(1 + group)
        for i in unrolled(4):
            if turned:
                row, chunk = 16 * i + lane // 16 * 8 + lane % 8, 2 * warp + lane // 8 % 2
            else:
                row, chunk = 16 * warp + lane % 16, 2 * i + lane // 16
            place = group, box % 2, row, 8 * (chunk ^ lane % 8)
            store_sums(address(boxes, place), sums, 32 * box + 8 * i)
        publish_shared()
        sync_warpgroup(1 + group)
        if thread == 0:
            x, matrix = int32(left + box * BOX), to[0] if cols >= box * BOX + BOX else to[1]
            corner = at[1], at[2], at[3], x if turned else top, top if turned else x
            store_box(matrix, corner, address(boxes, (group, box % 2, 0, 0)))

    @device
    def copy_box(to: Any, spot: Any, box: int, sums: Array) -> None:
        """`to` is C as uint16, with rows that start anywhere. A warp writes along one at a time."""
        padded, at, top, left, cols = spot
        warp, lane = divmod(uint32(cuda.threadIdx.x), uint32(32))
        cuda.syncwarp()
        for i in unrolled(4):
            place = warp, lane % 16, 16 * i + lane // 16 * 8
            store_sums(address(padded, place), sums, 32 * box + 8 * i)
        cuda.syncwarp()
        row, col = int64(top) + warp % 4 * 16, int64(left) + box * BOX + lane
        rows = narrow(min(to.shape[3] - row, 16))
        inside = narrow(min(to.shape[4], int64(left) + cols) - col)
        target = global_address(to, (at[1], at[2], at[3], row, col))
        source = address(padded, (warp, 0, lane))
        while rows > 0:  # written out in full, its addresses would crowd out the sums
            for y in unrolled(4):
                for x in unrolled(2):
                    copy_out(target + 64 * x, source + 64 * x, (y < rows) & (32 * x < inside))
                target, source = target + to.strides[3], uint32(source + 2 * (BOX + 8))
            rows = narrow(rows - 4)

    has_epilogue = form.ending is not None and form.ending.epilogue is not None
    store_out = send_box if mapped else copy_box

    @device
    def finish_box(c: Array, terms: Any, top: int, left: int, box: int, sums: Array) -> None:
        thread = uint32(cuda.threadIdx.x) % 128
        y, x = top + thread // 32 * 16 + thread % 32 // 4, left + box * BOX + thread % 4 * 2
        for i in unrolled(32):
            row, col, total = y + i // 2 % 2 * 8, x + i // 4 * 8 + i % 2, sums[32 * box + i]
            near = clamped(row, c.shape[0] - 1), clamped(col, c.shape[1] - 1)
            if has_epilogue:  # which need not expect what lies beyond C's edges
                total = total if (near[0] == uint32(row)) & (near[1] == uint32(col)) else float32(0)
            sums[32 * box + i] = finish(total, c, terms, near[0], near[1])

    @device
    def write_part(to: Any, c: Array, terms: Any, spot: Any, box: int, sums: Array) -> None:
        """Up to 64 columns."""
        if box * BOX < widest and box * BOX < spot[4]:
            if boxed:
                finish_box(c, terms, spot[2], spot[3], box, sums)
                store_out(to, spot, box, sums)
            else:
                for i in unrolled(4):
                    write_pairs(c, terms, spot[2], spot[3], sums, box * BOX + 16 * i)

    @device
    def write_out(to: Any, c: Array, terms: Any, tile: Any, sums: Array) -> None:
        at, top, left, cols = tile
        if boxed:
            spot = cuda.shared.array(buffers, np.uint16, alignment=1024), at, top, left, cols
        else:
            spot = 0, at, top, left, cols
        # As a loop this is too long for the compiler to unroll.
        write_part(to, c, terms, spot, 0, sums)
        write_part(to, c, terms, spot, 1, sums)
        write_part(to, c, terms, spot, 2, sums)
        write_part(to, c, terms, spot, 3, sums)

    return write_out


def make_for(ring: Ring, form: Form) -> Kernel:
    """A float32 `form` emulates. The kernel needs over 48 KiB of static shared memory."""
    return _make_for(ring._replace(cols=ring.widths[-1]), form)


@cache
def _make_for(ring: Ring, form: Form) -> Kernel:
    rows, widest, blocks, loaders, any_width, boxed, turned = ring
    groups, outputs, emulates, paired = rows // 64, widest // 2, form.dtype == SINGLE, blocks == 2
    # The bytes from one step of 16 to the next, over 16, which is how a descriptor counts.
    step_a, step_b = (2 if layout.along_k else 128 for layout in (form.a, form.b))
    steps = tuple((a * step_a, b * step_b) for a, b in (STEPS_OF_PIECES if emulates else STEPS))
    wgmma = Wgmma(ring.widths, steps, form.dtype == BFLOAT16, form.a.along_k, form.b.along_k)
    wait_wgmma, write_out = WaitWgmma(widest), _make_write_out(ring, form)
    load_a, load_b = _make_load(rows, form.a.along_k, 1), _make_load(widest, form.b.along_k, blocks)
    maps_a, maps_b, maps_c = form.a.aligned, form.b.aligned, form.c_aligned or turned or not boxed
    fetch_a, stash_a = make_realigning(rows, form.a.along_k)
    fetch_b, stash_b = make_realigning(widest, form.b.along_k)
    held_a, held_b = (rows // 16, 3), (widest // 16, 3)
    arrivals = 4 * (2 - maps_a - maps_b) + (maps_a or maps_b)  # loaders' warps, and the producer
    lines, pairs, band = ring.lines, BOX // 2, BAND // blocks
    most_stages = min(lines // (rows + ring.widths[0]), MOST_STAGES)

    @device
    def find_tile(job: int, c: Array, grid: Any, rank: int) -> tuple[Any, int, int]:
        """A job's place in the batch, and the top left of this block's tile."""
        down, across, cols = grid
        tile, at = uint32(job), (uint32(0), uint32(0), uint32(0), uint32(0))
        if tile >= uint32(down * across):  # a small product would feel these divisions
            z, tile = divmod(tile, uint32(down * across))
            at = place_in_batch(z, c)
        row, col = in_bands(tile, down, across, band)
        top = (row * blocks + rank) * rows
        return at, int32(top), int32(col * cols)

    @device
    def release(empty: Array, stage: int, thread: int) -> None:
        """Tell each producer that this warpgroup has finished with a buffer."""
        if thread < blocks:
            if paired:
                arrive_in_block(address(empty, stage), thread)
            else:
                arrive(address(empty, stage))

    @device
    def advance(stage: int, lap: int, stages: int) -> tuple[int, int]:
        return (uint32(0), uint32(lap ^ 1)) if stage == stages - 1 else (uint32(stage + 1), lap)

    @device
    def scale_back(total: Array, largest: Any, at: Any, top: int, left: int) -> None:
        of_rows, of_cols = largest[0][at[1], at[2], at[3], 0], largest[1][at[1], at[2], at[3], 0]
        thread = uint32(cuda.threadIdx.x) % 128
        for i in unrolled(outputs):
            row = clamped(
                top + thread // 32 * 16 + thread % 32 // 4 + i // 2 % 2 * 8, len(of_rows) - 1
            )
            col = clamped(left + i // 4 * 8 + thread % 4 * 2 + i % 2, len(of_cols) - 1)
            shift = shift_for(of_rows[row]) + shift_for(of_cols[col])
            total[i] = math.ldexp(total[i], int32(-shift))

    @device
    def ask(maps: Any, into: int, filled: int, spots: Any, k0: int, rank: int) -> None:
        """Have the copy engine fetch those tiles of a phase that it can."""
        expect_bytes(filled, 2 * DEPTH * (spots[0][3][0] * maps_a + spots[1][3][0] * maps_b))
        if maps_a:
            load_a(into, maps[0], spots[0], k0, rank, filled)
        if maps_b:
            load_b(uint32(into + 128 * rows), maps[1], spots[1], k0, rank, filled)

    @device
    def hand_over(filled: int) -> None:
        """A loader has stored its tile."""
        publish_shared()
        cuda.syncwarp()
        if cuda.threadIdx.x % 32 == 0:
            arrive(filled)

    @cuda.jit(launch_bounds=(ring.threads, 1))
    def hopper_gemm(
        a: Any,
        last_a: Any,
        b: Any,
        last_b: Any,
        short_b: Any,
        boxes_c: Any,
        short_c: Any,
        target: Any,
        depth: int,
        sizes: Any,
        largest: Any,
    ) -> None:
        """The first seven are tensor maps, if aligned, and `sizes` are the ring's."""
        tiles = cuda.shared.array((lines, pairs), uint32, alignment=1024)
        full, empty = cuda.shared.array(most_stages, uint64), cuda.shared.array(most_stages, uint64)
        cols, height = uint32(sizes[0] if any_width else widest), uint32(sizes[1])
        stages, down, across = uint32(sizes[2]), uint32(sizes[3]), uint32(sizes[4])
        sums = total = cuda.local.array(outputs, float32)
        if emulates:
            total = cuda.local.array(outputs, float32)
        c, length, terms = target
        # The shuffle shows the compiler that a warp has one group, which keeps the loops short.
        group = uint32(cuda.shfl_sync(0xFFFFFFFF, int32(cuda.threadIdx.x >> 7), 0))
        thread = uint32(cuda.threadIdx.x) % 128
        rank = rank_in_pair() if paired else uint32(0)
        if maps_a:
            map_a = uint64(a), uint64(last_a), uint64(last_a)
        else:
            map_a = uint64(0), uint64(0), uint64(0)
        if maps_b:
            map_b = uint64(b), uint64(last_b), uint64(short_b)
        else:
            map_b = uint64(0), uint64(0), uint64(0)
        if group == groups and thread == 0:
            for i in unrolled(3):
                if maps_a and i < 2:
                    prefetch_map(map_a[i])
                if maps_b:
                    prefetch_map(map_b[i])
        if group == 0 and thread == 0:
            for i in unrolled(most_stages):
                init_barrier(address(full, i), arrivals)
                init_barrier(address(empty, i), groups * blocks)
            publish_shared()
        if paired:
            sync_pair()
        else:
            cuda.syncthreads()

        grid = down, across, cols
        jobs = uint32(c.shape[0] * c.shape[1] * c.shape[2] * c.shape[3] * down * across)
        # A `range` with this step would call a 64-bit division, and any call can serialise `wgmma`.
        job, workers = uint32(cuda.blockIdx.x >> blocks - 1), uint32(cuda.gridDim.x >> blocks - 1)
        stage = lap = last = uint32(0)
        if group < groups:
            first_a = descriptor(address(tiles, (64 * group, 0)))
            first_b = descriptor(address(tiles, (rows, 0)))
            while job < jobs:
                at, top, left = find_tile(job, c, grid, rank)
                top = int32(top + 64 * group)
                wait_for_last_kernel()
                if emulates:
                    for i in unrolled(outputs):
                        total[i] = 0
                k0, stop = uint32(0), uint32(min(length, depth - at[0] * length))
                while k0 < stop:
                    start, adds = uint32(8 * stage * height), k0 > 0 and not emulates
                    from_a, from_b = first_a + start, first_b + start
                    wgmma(sums, cols, from_a, from_b, adds, address(full, stage), lap)
                    if emulates:  # tensor cores truncate as they add, so keep their sums short
                        wait_wgmma(sums, 0)
                        release(empty, stage, thread)
                        for i in unrolled(outputs):
                            total[i] += sums[i]
                    else:
                        wait_wgmma(sums, 1)  # these run on, but the phase before has finished
                        if k0 > 0:
                            release(empty, last, thread)
                    k0, last = uint32(k0 + DEPTH), stage
                    stage, lap = advance(stage, lap, stages)
                job = uint32(job + workers)
                if job >= jobs:
                    let_next_kernel_start()
                if emulates:
                    scale_back(total, largest, at, top, left)
                else:
                    wait_wgmma(sums, 0)
                    release(empty, last, thread)
                part, tile = c[at][:, : int64(left) + cols], (at, top, left, cols)
                if maps_c:
                    write_out((uint64(boxes_c), uint64(short_c)), part, terms, tile, total)
                else:
                    write_out(boxes_c, part, terms, tile, total)
            wait_stores(0)
        elif loaders or thread == 0:
            maps, turn = (map_a, map_b), uint32(0)
            while job < jobs:
                at, top, left = find_tile(job, c, grid, rank)
                spot_a = at, top, int32(rows), count_lines(rows, top, c.shape[4])
                spots = spot_a, (at, left, int32(cols), count_lines(cols, left, c.shape[5]))
                k0, stop = uint32(at[0] * length), uint32(min(at[0] * length + length, depth))
                wait_for_last_kernel()
                while k0 < stop:
                    filled, freed = address(full, stage), address(empty, stage)
                    line = uint32(stage * height)
                    if not loaders:
                        wait_for_phase(freed, lap ^ 1)  # at once, on the first lap
                        ask(maps, address(tiles, (line, 0)), filled, spots, k0, rank)
                    if not maps_a:
                        if turn == group - groups:
                            words_a = cuda.local.array(held_a, uint64)
                            shift, inside = fetch_a(words_a, a, at, top, k0)
                            wait_for_phase(freed, lap ^ 1)
                            if maps_b and thread == 0:
                                ask(maps, address(tiles, (line, 0)), filled, spots, k0, rank)
                            stash_a(tiles, line, words_a, shift, inside)
                            hand_over(filled)
                        turn = uint32(0 if turn == loaders - 1 else turn + 1)
                    if not maps_b:
                        if turn == group - groups:
                            words_b = cuda.local.array(held_b, uint64)
                            shift, inside = fetch_b(words_b, b, at, left, k0)
                            wait_for_phase(freed, lap ^ 1)
                            if maps_a and thread == 0:
                                ask(maps, address(tiles, (line, 0)), filled, spots, k0, rank)
                            stash_b(tiles, line + rows, words_b, shift, inside)
                            hand_over(filled)
                        turn = uint32(0 if turn == loaders - 1 else turn + 1)
                    k0 = uint32(k0 + DEPTH)
                    stage, lap = advance(stage, lap, stages)
                job = uint32(job + workers)
        if paired:
            sync_pair()  # neither block may leave while the other can still reach its barriers

    return hopper_gemm
