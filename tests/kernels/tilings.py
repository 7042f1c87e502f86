"""The forms of the pipelined kernel that `auto` can pick."""

from gemm.kernels.tuning import IN_TEAMS, TILINGS

ALL = (*TILINGS, *IN_TEAMS.values())
# Short stretches stand for long ones, so that a short K passes through several.
PORTABLE = [
    *(tiling._replace(stretch=0 if tiling.large else 3) for tiling in ALL),
    *(tiling._replace(stretch=1) for tiling in ALL if tiling.rows == 32),
]
HOPPER_ONLY = [tiling._replace(stretch=3) for tiling in ALL if tiling.large]
