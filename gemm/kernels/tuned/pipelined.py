"""Rung 4: register tiling, with every load started long before its value is needed.

While one pair of tiles is multiplied, the next pair travels from global memory through registers
into a second pair of shared buffers, so a phase needs one barrier. In the same way, while one step
of k is multiplied, the next step's values travel from shared memory into registers.

The main loop has no guards. Rows and columns beyond the edge are read as copies of the last one,
and their sums are never stored; and the part of k that does not fill a tile is done first.

When C has too few tiles to keep the SMs busy, a block can hold several teams of threads. They take
turns at the phases of one tile of C, each with its own buffers, and add up their sums at the end.

Each addition rounds in proportion to the sum so far. So a thread can sum a stretch of phases apart,
starting from zero, and only then add that to its total.
"""

from functools import cache
from typing import Any, NamedTuple

from numba import float32, int64, uint32, uint64

from gemm._numba import Array, Kernel, cuda
from gemm.intrinsics import load4, pin_index, pin_loads, store4, unrolled
from gemm.intrinsics.overlap import let_next_kernel_start, wait_for_last_kernel
from gemm.kernels.tuned.access import copied, make_write
from gemm.kernels.tuned.problem import SINGLE, Form, Layout
from gemm.kernels.tuned.sharing import device, make_share


class Tiling(NamedTuple):
    """A block's tile of C, a phase's depth along k, and one thread's share of the tile."""

    rows: int = 128
    cols: int = 128
    depth: int = 8
    thread_rows: int = 8
    thread_cols: int = 8
    teams: int = 1  # that share out k
    stretch: int = 0  # phases that are summed apart, or 0 for one running sum
    registers: int = 0  # the most that a thread may use, or 0 for as many as suit its sums

    @property
    def team_size(self) -> int:
        return self.rows // self.thread_rows * (self.cols // self.thread_cols)

    @property
    def threads(self) -> int:
        return self.teams * self.team_size

    @property
    def shared_bytes(self) -> int:
        """Nearly: the gaps in the tiles depend on the layout."""
        passed = self.threads * self.thread_cols if self.teams > 1 else 0
        return 4 * (2 * self.teams * self.depth * (self.rows + self.cols + 8) + passed)

    def check(self) -> None:
        rows, cols, _, thread_rows, thread_cols, teams, stretch, _ = self
        if any(side < 4 or side & (side - 1) for side in self[:5]):
            raise ValueError(f"every size must be a power of two, 4 or more: {self}")
        if teams < 1:
            raise ValueError(f"a block needs one team or more: {self}")
        if stretch < 0:
            raise ValueError(f"a stretch is a number of phases, or 0 for none: {self}")
        if rows < 4 * thread_rows or cols < 8 * thread_cols or self.threads > 1024:
            raise ValueError(f"a team is 4 x 8 threads or more, and a block 1024 at most: {self}")


@cache
def _make_loader(tiling: Tiling, side: int, layout: Layout) -> tuple[Any, ...]:
    """The way of one factor's tiles, `side` wide, from global memory to shared and to registers.

    In shared memory a tile has a row for each step of k, so that it can be read wide. Every
    `width` rows are followed by a gap, which spreads the transposing stores over the banks.
    """
    along_k, width, depth = layout.along_k, 4 if layout.aligned else 1, tiling.depth
    length = depth if along_k else side  # of the tile's rows in global memory
    if not length <= tiling.team_size * width <= depth * side:
        raise ValueError(f"the threads cannot share the fetching evenly: {tiling}")
    spacing, pieces = tiling.team_size * width // length, side * depth // tiling.team_size // width
    gap = max(4, 32 * width // depth) if along_k else 0

    @device
    def locate(lines: Array, matrix: Array, thread: int, first: int) -> tuple[int, int]:
        """The step and the row or column of a tile where this thread's first piece lies."""
        y, x = pin_index(thread * width // length), width * pin_index(thread % (length // width))
        if along_k:
            for i in unrolled(pieces):
                lines[i] = pin_index(min(first + y + i * spacing, matrix.shape[0] - 1))
            return uint32(x), uint32(y)
        lines[0] = pin_index(min(first + x, matrix.shape[1] - width))
        return uint32(y), uint32(x)

    @device
    def fetch(held: Array, matrix: Array, lines: Array, k: int, guarded: bool) -> None:
        for i in unrolled(pieces):
            step = k if along_k else k + i * spacing
            row, col = (int64(lines[i]), step) if along_k else (step, int64(lines[0]))
            if guarded and step < 0:
                for j in unrolled(width):
                    held[i, j] = 0
            elif width == 4:
                held[i, 0], held[i, 1], held[i, 2], held[i, 3] = load4(matrix, (row, col))
            else:
                held[i, 0] = matrix[uint64(row), uint64(col)]

    @device
    def stash(tile: Array, buffer: int, held: Array, k: int, x: int) -> None:
        for i in unrolled(pieces):
            if along_k:
                for j in unrolled(width):
                    tile[buffer, k // width, uint32(j * side + i * spacing) + x] = held[i, j]
            elif width == 4:
                piece = held[i, 0], held[i, 1], held[i, 2], held[i, 3]
                store4(tile, (buffer, k + i * spacing, x), piece)
            else:
                tile[buffer, k + uint32(i * spacing), x] = held[i, 0]

    steps = width if along_k else 1  # in a row of the shared array
    shape = 2 * tiling.teams, depth // steps, steps * side + gap
    return shape, (pieces, width), locate, fetch, stash


@cache
def _make_read_step(count: int, side: int, steps: int) -> Any:
    @device
    def read_step(values: Array, tile: Array, buffer: int, k: int, first: int) -> None:
        """Shared memory to registers: this thread's groups of four, for one step of k."""
        for group in unrolled(count // 4):
            x = k % steps * side + group * (4 * side // count) + first
            four = load4(tile, (buffer, k // steps, x))
            for j in unrolled(4):
                values[k % 2, 4 * group + j] = four[j]

    return read_step


@cache
def make_pipelined(tiling: Tiling, aligned: bool = False) -> Kernel:
    """The kernel for float32 or float16. Launch `tiling.threads` threads for each tile of C.

    `aligned` promises that the rows of A, B and C start and end on 16-byte boundaries.
    """
    return make_for(tiling, Form.plain(SINGLE, aligned))


@cache
def make_for(tiling: Tiling, form: Form) -> Kernel:
    tiling.check()
    rows, cols, depth, thread_rows, thread_cols, teams, stretch, limit = tiling
    shape_a, pieces_a, locate_a, fetch_a, stash_a = _make_loader(tiling, rows, form.a)
    shape_b, pieces_b, locate_b, fetch_b, stash_b = _make_loader(tiling, cols, form.b)
    read_a = _make_read_step(thread_rows, rows, depth // shape_a[1])
    read_b = _make_read_step(thread_cols, cols, depth // shape_b[1])
    share, write, a_along_k = (
        make_share(form),
        make_write(form.dtype, form.c_aligned, form.ending, 4),
        form.a.along_k,
    )
    count_a, count_b, threads = pieces_a[0], pieces_b[0], tiling.team_size
    outputs = thread_rows * thread_cols
    down, across = 4 * rows // thread_rows, 4 * cols // thread_cols  # between a thread's groups
    stride = teams * depth  # along k, from one of a team's phases to its next
    write_one = make_write(form.dtype, False, form.ending, 1)
    regroups, rows_of_warps = not form.c_aligned and form.ending is not None, (threads // 32, 4, 32)
    registers = 256 if outputs > 64 or (outputs == 64 and threads < 256) else 128
    if regroups and outputs == 64 and form.a.aligned and form.b.aligned:
        registers = min(registers, 168)  # or writing C would take more than the loop does
    resident = max(1, 65536 // ((limit or registers) * tiling.threads))

    @cuda.jit(launch_bounds=(tiling.threads, resident))
    def pipelined_gemm(a: Array, b: Array, c: Any) -> None:
        tile_a = cuda.shared.array(shape_a, float32, alignment=16)
        tile_b = cuda.shared.array(shape_b, float32, alignment=16)
        held_a, held_b = cuda.local.array(pieces_a, float32), cuda.local.array(pieces_b, float32)
        lines_a, lines_b = cuda.local.array(count_a, uint32), cuda.local.array(count_b, uint32)
        from_a = cuda.local.array((2, thread_rows), float32)
        from_b = cuda.local.array((2, thread_cols), float32)
        sums = cuda.local.array(outputs, float32)
        a, b, c, terms = share(a, b, c)
        whole_k = a.shape[1] if a_along_k else a.shape[0]
        team, thread = 0, uint32(cuda.threadIdx.x)
        if teams > 1:
            team, thread = thread // threads, uint32(thread % threads)
        top, left = uint32(cuda.blockIdx.y) * rows, uint32(cuda.blockIdx.x) * cols

        # What this thread computes. A warp is 4 x 8 threads, in an order where nearby lanes want
        # the same 16 bytes of both tiles, which shared memory then delivers in fewer passes.
        warp, lane = thread // 32, thread % 32
        y = 4 * pin_index(warp // (across // 32) * 4 + lane // 16 * 2 + lane % 2)
        x = 4 * pin_index(warp % (across // 32) * 8 + lane // 2 % 8)
        a_k, a_x = locate_a(lines_a, a, thread, top)
        b_k, b_x = locate_b(lines_b, b, thread, left)
        for i in unrolled(outputs):
            sums[i] = 0
        if stretch:
            # An index that the assembler cannot see to be zero keeps these out of registers.
            total = cuda.local.array((2, outputs), float32)[pin_index(cuda.gridDim.x == 0)]
            for i in unrolled(outputs):
                total[i] = 0

        # The first tiles start before k = 0, among zeros, so that the last end exactly at K.
        phases = uint32(max(1, (whole_k + stride - 1) // stride))
        k0 = whole_k - stride * int64(phases) + depth * int64(team)
        wait_for_last_kernel()
        fetch_a(held_a, a, lines_a, k0 + a_k, True)
        fetch_b(held_b, b, lines_b, k0 + b_k, True)
        buffer = uint32(2 * team)
        stash_a(tile_a, buffer, held_a, a_k, a_x)
        stash_b(tile_b, buffer, held_b, b_k, b_x)
        cuda.syncthreads()
        read_a(from_a, tile_a, buffer, 0, y)
        read_b(from_b, tile_b, buffer, 0, x)

        # Time any change to this loop: forms that mean the same differ by up to 10%.
        while phases > 0:
            k0, phases = k0 + stride, uint32(phases - 1)
            if phases > 0:
                fetch_a(held_a, a, lines_a, k0 + a_k, False)
                fetch_b(held_b, b, lines_b, k0 + b_k, False)
            pin_loads()  # or the compiler would put them off until they are needed
            for k in unrolled(depth):
                if k == depth - 1:  # the next step is in the next tiles
                    buffer = uint32(buffer ^ 1)
                    stash_a(tile_a, buffer, held_a, a_k, a_x)
                    stash_b(tile_b, buffer, held_b, b_k, b_x)
                    cuda.syncthreads()
                read_a(from_a, tile_a, buffer, (k + 1) % depth, y)
                read_b(from_b, tile_b, buffer, (k + 1) % depth, x)
                for i in unrolled(thread_rows):
                    for along in unrolled(thread_cols):
                        # Zigzagging lets each multiply-add reuse an operand of the last.
                        j = along if i % 2 == 0 else thread_cols - 1 - along
                        sums[i * thread_cols + j] += from_a[k % 2, i] * from_b[k % 2, j]
            if stretch:
                if phases % stretch == 0:
                    for i in unrolled(outputs):
                        total[i] += sums[i]
                        sums[i] = float32(0) if phases else total[i]
        let_next_kernel_start()

        if teams > 1:  # team 0 gets the others' sums: a row at a time, always in the same order
            passed = cuda.shared.array((teams, thread_cols, threads), float32)
            for i in unrolled(thread_rows):
                for j in unrolled(thread_cols):
                    passed[team, j, thread] = sums[i * thread_cols + j]
                cuda.syncthreads()
                if team == 0:
                    for other in unrolled(teams - 1):
                        for j in unrolled(thread_cols):
                            sums[i * thread_cols + j] += passed[other + 1, j, thread]
                cuda.syncthreads()
        if team == 0:
            for i in unrolled(thread_rows):
                for j in unrolled(thread_cols // 4):
                    row, col = top + y + i // 4 * down + i % 4, left + x + j * across
                    e = i * thread_cols + 4 * j
                    if regroups:  # with no wide stores, neighbouring lanes need neighbouring sums
                        spread = cuda.shared.array(rows_of_warps, float32, alignment=16)
                        four = (
                            copied(sums[e]),
                            copied(sums[e + 1]),
                            copied(sums[e + 2]),
                            copied(sums[e + 3]),
                        )
                        store4(spread, (warp, y // 4 % 4, x % 32), four)
                        cuda.syncwarp()
                        for other in unrolled(4):
                            place = row - y % 16 + 4 * other, col - x % 32 + lane
                            write_one(c, terms, place[0], place[1], spread[warp, other], lane)
                        cuda.syncwarp()
                    else:
                        write(c, terms, row, col, sums, e)

    return pipelined_gemm


pipelined_gemm = make_pipelined(Tiling())
