"""Count loads, stores, sectors, bank conflicts, barriers and flops, by line and by array."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from gemm._engine.frontend.source import Site
from gemm._engine.run.events import MemoryAccess, Observer
from gemm._engine.run.lanes import EVERY, Mask, rows_of
from gemm._engine.run.memory import Array
from gemm.hardware import BANK_BYTES, BANKS, SECTOR_BYTES, WARP

IDLE = -(2**31)  # in place of an inactive lane's address


def _distinct(requests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row sorted, and where a value appears in it for the first time."""
    requests = np.sort(requests, axis=1)
    first = np.empty(requests.shape, bool)
    np.not_equal(requests.ravel()[1:], requests.ravel()[:-1], out=first.ravel()[1:])
    first[:, 0] = requests[:, 0] != IDLE
    return requests, first


def sectors(addresses: np.ndarray, width: int) -> tuple[int, int]:
    """The sectors and the requests of these warps. A row holds one warp's sector numbers."""
    ordered, first = _distinct(addresses)
    return int(np.count_nonzero(first)), int(np.count_nonzero(ordered[:, -1] != IDLE))


def bank_conflicts(words: np.ndarray, width: int) -> tuple[int, int]:
    """The extra cycles that these warps need. A row holds one warp's word numbers.

    A word is `width` bytes, or 4 at least. Wide accesses go by half or quarter warps, 128 bytes at
    a time, and lanes conflict only within those.
    """
    lanes = BANKS * BANK_BYTES // max(width, BANK_BYTES)
    ordered, first = _distinct(words.reshape(-1, lanes))
    bank = ordered % lanes + lanes * np.arange(len(ordered))[:, None]
    passes = np.bincount(bank[first], minlength=ordered.size).reshape(-1, lanes).max(axis=1)
    return int(np.maximum(passes - 1, 0).sum()), 0


class Counters(Observer):
    def __init__(self) -> None:
        self.tallies: dict[tuple[Site, Array | None], Counter[str]] = defaultdict(Counter)
        self._known: dict[Any, tuple[int, int]] = {}

    def flops(self, site: Site, count: int) -> None:
        self.tallies[site, None]["flops"] += count

    def barrier(self, site: Site, blocks: Mask) -> None:
        self.tallies[site, None]["barriers"] += self.batch.count(blocks) // self.batch.threads

    def access(self, access: MemoryAccess) -> None:
        space = access.array.space
        if space not in ("global", "shared"):
            return
        tally = self.tallies[access.site, access.array]
        elements = self.batch.count(access.mask) * access.count
        if access.valid is not None:
            elements = int(self.batch.pick(access.valid, access.mask).sum())
        if access.action == "atomic":
            tally["atomics"] += elements
            return
        way = "load" if access.action == "read" else "store"
        tally[f"{space}_{way}s"] += elements
        if space == "shared":
            word = max(access.width, BANK_BYTES)
            tally["bank_conflicts"] += self._measure(access, bank_conflicts, word)[0]
        else:
            touched, requests = self._measure(access, sectors, SECTOR_BYTES)
            tally[f"{way}_sectors"] += touched
            tally[f"{way}_requests"] += requests

    def _measure(
        self, access: MemoryAccess, measure: Callable[[np.ndarray, int], tuple[int, int]], unit: int
    ) -> tuple[int, int]:
        """Apply `measure` to every warp's addresses, in pieces of `unit` bytes."""
        array, itemsize = access.array, access.dtype.itemsize
        rows, key = rows_of(access.offset, access.mask), None
        if rows == 1:  # every block does the same, and a loop will probably do it again
            key = array, access.width, itemsize, access.offset.tobytes(), access.mask.tobytes()
        if key not in self._known or key is None:
            if len(self._known) > 4096:
                self._known.clear()
            skew = (array.address % 256 - array.start) // itemsize
            offset = access.offset + skew if skew else access.offset
            pieces = (offset >> (unit // itemsize).bit_length() - 1).astype(np.int32)
            if access.mask is not EVERY:
                pieces = np.where(access.mask, pieces, IDLE)
            self._known[key] = measure(
                self.batch.warps(pieces, IDLE).reshape(-1, WARP), access.width
            )
        first, second = self._known[key]
        return first * self.batch.blocks // rows, second * self.batch.blocks // rows
