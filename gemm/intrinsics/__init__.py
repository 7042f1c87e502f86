"""Instructions that Numba lacks, callable from any `@cuda.jit` kernel."""

from gemm.intrinsics.copies import commit_copies, copy_async, wait_copies
from gemm.intrinsics.mma import load_fragments, load_fragments_transposed, mma
from gemm.intrinsics.wide import load4, pin_index, pin_loads, store2, store4, unrolled

__all__ = [
    "commit_copies",
    "copy_async",
    "load4",
    "load_fragments",
    "load_fragments_transposed",
    "mma",
    "pin_index",
    "pin_loads",
    "store2",
    "store4",
    "unrolled",
    "wait_copies",
]
