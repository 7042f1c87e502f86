"""The tiles that `matmul` chooses from, and what each costs in the `model` of the time.

`tools/fit_tiles.py` fitted the figures to an H200's times for every likely choice on about 300
shapes, and the rings that work in pairs were then made slightly dearer, since they were chosen too
often. Another card scales them by its own rates, and holds as many blocks as its own limits allow.
"""

from typing import NamedTuple

from gemm.kernels.tuned.hopper import Ring
from gemm.kernels.tuned.pipelined import Tiling
from gemm.kernels.tuned.tensor_core import Warps
from gemm.kernels.tuned.thin import Strip


class TileCost(NamedTuple):
    """Times are multiples of what the SM's arithmetic needs for one such tile."""

    each: float  # the time that each block adds to its wave
    wave: float  # the time that a wave takes besides, as its blocks wait for their loads
    start: float  # microseconds for a wave to start and to finish
    turning: float = 0.0  # the share that each factor whose rows run along k adds to `each`
    unaligned: float = 0.0  # the share that each factor whose rows are not aligned adds
    registers: tuple[int, int] = (128, 128)  # a thread's, with aligned factors and with others
    narrow: float = 0.0  # columns: a tile with fewer takes about as long


class TileTraffic(NamedTuple):
    """How the tiles of one kernel move their data."""

    delivery: float  # bytes a cycle from the L2 cache to an SM, when all SMs ask
    crowding: float  # the share of that time which is due to the other SMs
    off_line: float  # how many times as long a row takes if it is off 128-byte boundaries,
    off_sector: float  # or off 32-byte ones,
    off_chunk: float  # or off 16-byte ones
    stores: float  # bytes a cycle from an SM to C
    unaligned_stores: float
    memory: float  # how many times as long global memory takes as its peak rate says
    launch: float  # microseconds
    adding: float  # microseconds for the launch that adds up the parts of K
    partial_sums: float  # like `memory`, for that launch
    copying: float  # and for a factor that is copied


TILINGS = {
    Tiling(128, 256, 8, 8, 16): TileCost(1.24, 0.01, 1.97, 0.03, 0.04, (224, 248)),
    Tiling(128, 128, 16, 16, 8): TileCost(0.24, 2.03, 2.09, 0.05, 0.07, (240, 248)),
    Tiling(128, 128, 16, 8, 8): TileCost(1.19, 0.14, 1.21, 0.01, 0.06),
    Tiling(128, 128, 8, 8, 8): TileCost(1.17, 0.24, 1.14, 0.04, 0.04),
    Tiling(64, 128, 16, 8, 8): TileCost(1.14, 0.41, 1.24, 0.04, 0.04, (160, 200)),
    Tiling(64, 128, 8, 8, 8, registers=168): TileCost(1.17, 0.44, 0.8, 0.04, 0.06, (152, 168)),
    Tiling(64, 64, 16, 8, 8): TileCost(1.15, 0.77, 1.36, 0.04, 0.08, (168, 200)),
    Tiling(64, 64, 16, 8, 8, teams=2): TileCost(1.15, 0.55, 2.45, 0.04, 0.05, (168, 200)),
    Tiling(64, 64, 16, 8, 4): TileCost(1.39, 0.41, 0.68, 0.03, 0.03),
    Tiling(128, 32, 16, 8, 4): TileCost(1.42, 0.52, 0.71, 0.03, 0.04),
    Tiling(32, 128, 16, 8, 4): TileCost(1.4, 0.52, 0.72, 0.04, 0.04),
    Tiling(16, 128, 32, 4, 4): TileCost(1.76, 0.55, 1.15, 0.04, 0.09),
    Tiling(32, 64, 16, 4, 4, teams=2): TileCost(1.83, 0.22, 0.95, 0.02, 0.04),
    Tiling(16, 32, 16, 4, 4, teams=4): TileCost(2.22, 0.44, 1.35, 0.06, 0.06),
}
RINGS = {
    Ring(128, 256, widest=256): TileCost(1.09, 0.05, 0.46, 0, 0, narrow=63),
    Ring(128, 256, blocks=2, widest=256): TileCost(1.07, 0.14, 0.48, -0.02, 0, narrow=124),
    Ring(192, 192, widest=192): TileCost(1.13, 0.09, 0.38, -0.01, 0, narrow=55),
    Ring(64, 256, widest=256): TileCost(1.12, 0.07, 0.44, 0, 0, narrow=107),
    Ring(64, 64): TileCost(1.41, 0.59, 0.19, 0.02),
}
REALIGNING_RINGS = {
    Ring(128, 128, loaders=3): TileCost(0.79, 0.14, 0.13, 0.05, 1.27),
    Ring(128, 64, loaders=4): TileCost(0.28, 0.01, 0.35, 0.08, 7.91),
    Ring(64, 128, loaders=4): TileCost(0.34, 0.01, 0.45, 0, 5.76),
}
HALF_WARPS = {
    Warps(128, 128, 2, 2, 3): TileCost(2.27, 0, 3.6, 0, 0, (248, 248)),
    Warps(64, 64, 2, 2, 6): TileCost(3.41, 0, 1.58),
    Warps(32, 32, 2, 2, 6, steps=4): TileCost(2.55, 2.64, 2.08, 0, 0, (96, 96)),
}
NARROW_WARPS = {Warps(128, 32, 4, 1, 2): TileCost(2.5, 1, 1.5)}  # for a 16-bit C of few columns
DOUBLE_WARPS = {
    Warps(128, 128, 2, 4, 4, steps=4): TileCost(1.07, 0.02, 1.59, 0.01, 0.04, (248, 255)),
    Warps(128, 64, 2, 2, 4): TileCost(1.03, 0.15, 1.07, -0.03, 0.03, (248, 248)),
    Warps(64, 64, 2, 2, 3, steps=4): TileCost(0.98, 0.31, 0.67, -0.05, 0.05, (184, 184)),
    Warps(64, 64, 2, 2, 3, 4, registers=168): TileCost(0.99, 0.42, 0.83, 0, 0.03, (168, 168)),
    Warps(64, 64, 2, 2, 3, registers=128): TileCost(1.06, 0.57, 0.39, 0.02, 0.03),
    Warps(32, 128, 1, 4, 3, 4, registers=168): TileCost(0.98, 0.51, 0.91, 0.01, 0.03, (168, 168)),
    Warps(32, 64, 2, 2, 4, steps=4): TileCost(1.07, 0.51, 1.08, -0.01, 0.12, (128, 144)),
    Warps(16, 64, 1, 4, 4, steps=4): TileCost(1.55, 0.52, 1.22, 0, 0.19, (96, 104)),
    Warps(32, 32, 2, 2, 6, steps=4): TileCost(1.38, 0.47, 1.39, 0.01, 0.18, (96, 112)),
}
STRIPS = {  # by the size of an element
    2: {Strip(1, 8): TileCost(2.54, 3.2, 1.33, 0.26, 1.3)},
    4: {
        Strip(1, 4): TileCost(7.75, 4.97, 0.04, 0.04, 0.55),
        Strip(4, 2): TileCost(3.89, 3.66, 0.22, 0.07, 0.27),
    },
    8: {Strip(1, 2): TileCost(8.2, 3.91, 0.53, 0.1, 0.29)},
}
PIECES = {  # to emulate float32
    Ring(128, 128, blocks=2): TileCost(3.6, 0, 3),
    Ring(64, 64): TileCost(7, 0, 2),
}
# In float64, on a card whose tensor cores do not help with it.
TILED, REGISTER_TILED = TileCost(6, 6, 1, registers=(32, 32)), TileCost(2, 0.5, 2)

TRAFFIC = {  # by the kind of tile. The others take `Tiling`'s
    Tiling: TileTraffic(77.61, 0.99, 1.84, 3.21, 1.04, 45.96, 13.68, 1.21, 1.16, 1.47, 1.07, 2.87),
    Warps: TileTraffic(47.38, 0.35, 1.08, 1.88, 1.28, 23.6, 14.02, 1.14, 1.2, 2.11, 1.41, 2.0),
    Ring: TileTraffic(75.76, 0.59, 1.61, 2.71, 4.57, 22.8, 10.01, 1.17, 1.78, 1.89, 2.25, 3.79),
}
