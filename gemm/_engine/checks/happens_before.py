"""Whether barriers, fences and atomics together order one access before another.

A *time* is a count of events plus the turn that its thread takes at an atomic, which also names
that thread. Each thread, warp and block has a *timeline*, and so has each element that serves as a
lock or a flag. An edge says that, from some time on, one timeline knows what another knew at an
earlier time. Two accesses are ordered if edges lead from one to the other. Only a handover adds
edges, so the graph does not grow with a kernel's other work.
"""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np

from gemm._engine.run.capacity import MAX_THREADS
from gemm._engine.run.lanes import Batch, Mask, Value
from gemm.hardware import WARP

# A timeline is (level, first thread, part), or (ELEMENT, its number, GRID or a block's number).
THREAD, ONE_WARP, BLOCK, ELEMENT = range(4)
# The parts: all that the group did or acquired; only what it acquired; and what its members' fences
# have published, to their block (NEAR) or to every block (GRID).
ALL, ACQUIRED, NEAR, GRID = range(-4, 0)
# After a `syncwarp` of part of a warp, each lane of the warp has a level of its own, from here on.
LANES = 3
NO_ELEMENT = -1
BRIEF_SEARCH = 64  # steps

Timeline = tuple[int, int, int]
Point = tuple[Timeline, int]  # a timeline, up to a time
Edge = tuple[int, Timeline, int]  # from this time on, that point is known
_when = itemgetter(0)


class HappensBefore:
    """A lane is `row * threads + thread` in the running batch. `in_bulk` serves `heard_by_all`."""

    def __init__(self, threads: int, by_warp: bool, in_bulk: bool) -> None:
        self._threads, self.now, self._in_bulk = threads, MAX_THREADS, in_bulk
        self._levels = (THREAD, ONE_WARP, BLOCK) if by_warp else (THREAD, BLOCK)
        self._scopes = [GRID]  # NEAR joins it at the first `threadfence_block`
        self._into: dict[Timeline, list[Edge]] = defaultdict(list)
        self._between: dict[tuple[Timeline, Timeline], list[Edge]] = defaultdict(list)

    def start(self, batch: Batch) -> None:
        self._batch, lanes = batch, batch.blocks * batch.threads
        self.numbers = (batch.numbers[:, None] * batch.threads + batch.thread).ravel()
        self._flip = MAX_THREADS - 1 if batch.backward else 0
        self.turns = self.numbers ^ self._flip
        self.met = np.zeros((LANES, lanes), np.int64)  # when each last met its warp and its block
        self._fenced = {scope: np.zeros_like(self.met) for scope in (NEAR, GRID)}  # `met` back then
        self.active = np.zeros(batch.blocks, np.int64)  # when each block last fenced or acquired
        # A thread's latest atomic becomes an edge only when it is needed, so spinning adds none.
        self._element, self._acquired = np.full(lanes, NO_ELEMENT), np.zeros(lanes, np.int64)
        # The (time, element) of the latest acquiring that each knows of, and that a fence followed.
        self._heard = np.zeros((2, 2, *batch.shape), np.int64)

    def tick(self) -> None:
        self.now += MAX_THREADS

    def thread_of(self, times: Value) -> Value:
        """Its number in the launch."""
        return (times & MAX_THREADS - 1) ^ self._flip

    def fence(self, mask: Mask, whole_grid: bool) -> None:
        lanes = self._stop_spinning(mask)
        if not whole_grid:
            self._scopes = [GRID, NEAR]
        self.met[THREAD, lanes] = self.active[lanes // self._threads] = self.now
        self._fenced[GRID if whole_grid else NEAR][:, lanes] = self.met[:, lanes]
        if whole_grid:
            heard = self._heard.reshape(2, 2, -1)
            heard[1][:, lanes] = heard[0][:, lanes]

    def syncwarp(self, members: Value, mask: Mask) -> None:
        batch = self._batch
        teams = batch.spread(np.where(mask, members, 0))
        apart = teams != batch.per_lane(teams[:, ::WARP])
        whole = mask & (batch.ballot(apart) == 0)
        self.meet(whole, ONE_WARP)
        if len(lanes := self._stop_spinning(mask & ~whole)):
            self._meet_in_teams(lanes, batch.pick(members, mask & ~whole).astype(np.uint32))

    def _meet_in_teams(self, lanes: np.ndarray, teams: np.ndarray) -> None:
        """Each team's lanes join their vector clocks, which are the rows of `met` from `LANES`."""
        if len(self.met) == LANES:
            rows = (0, WARP), (0, 0)
            self.met = np.pad(self.met, rows)
            self._fenced = {scope: np.pad(met, rows) for scope, met in self._fenced.items()}
        own = lanes % self._threads % WARP
        for scope in self._scopes:
            fenced = self._fenced[scope][THREAD, lanes]
            for lane in lanes[fenced > self.met[LANES + own, lanes]].tolist():
                published = self._group(THREAD, self.numbers.item(lane), scope)
                self._link(self._own_fence(lane, scope), published, self.now)
        self.met[LANES + own, lanes] = self.now
        names = (self.numbers[lanes] - own) << WARP | teams
        _, which, sizes = np.unique(names, return_inverse=True, return_counts=True)
        clocks = self.met[LANES:, lanes[which.argsort()]]
        self.met[LANES:, lanes] = np.maximum.reduceat(clocks, sizes.cumsum() - sizes, 1)[:, which]

    def meet(self, mask: Mask, level: int) -> None:
        """Whole warps or blocks meet: each may now pass on what the others' fences published."""
        lanes = self._stop_spinning(mask)
        for scope in self._scopes:
            fenced = self._fenced[scope][THREAD]
            if not len(news := lanes[fenced[lanes] > self.met[level, lanes]]):
                continue
            # One edge serves a group whose threads all passed the same fence.
            size = WARP if level == ONE_WARP else self._threads
            leads = np.arange(len(fenced)) % self._threads % size == 0
            starts, group = np.flatnonzero(leads), leads.cumsum() - 1
            alike = np.minimum.reduceat(fenced, starts) == np.maximum.reduceat(fenced, starts)
            for lane in news[leads[news] | ~alike[group[news]]].tolist():
                number = self.numbers.item(lane)
                points = self._own_fence(lane, scope)
                if alike[group[lane]]:
                    points[0] = self._group(level, number), points[0][1]
                self._link(points, self._group(level, number, scope), self.now)
        self.met[ONE_WARP : level + 1, lanes] = self.now
        if level == BLOCK and self._in_bulk:
            latest = np.take_along_axis(self._heard, self._heard[:, :1].argmax(3, keepdims=True), 3)
            np.copyto(self._heard, latest, where=mask)

    def atomic(self, lanes: np.ndarray, elements: np.ndarray, acquires: bool) -> None:
        """Each lane releases to its element what it has published, and what it has acquired."""
        moved = self._element[lanes] != elements
        fresh = lanes[moved]
        self._settle(fresh)
        self._element[fresh] = elements[moved]
        givers = fresh[self.active[fresh // self._threads] != 0].tolist()
        for lane in reversed(givers) if self._flip else givers:
            number, element = self.numbers.item(lane), self._element.item(lane)
            for scope in self._scopes:
                points = self._published(lane, scope)
                if scope == GRID:
                    points += self._acquired_since_fence(lane)
                self._link(
                    points, self._place(element, scope, number), self.now + (number ^ self._flip)
                )
        if acquires:
            self._acquired[lanes] = self.now + self.turns[lanes]
            self.active[lanes // self._threads] = self.now + MAX_THREADS

    def met_in_warp(self, times: np.ndarray, lanes: np.ndarray) -> np.ndarray:
        """Whether `syncwarp` alone tells each lane of an access by its own block."""
        thread = self.thread_of(times) % self._threads
        until = self.met[ONE_WARP, lanes]
        if len(self.met) > LANES:
            until = np.maximum(until, self.met[LANES + thread % WARP, lanes])
        return np.asarray((thread // WARP == lanes % self._threads // WARP) & (times < until))

    def unordered(
        self, times: np.ndarray, lanes: np.ndarray, elements: np.ndarray, fenced: np.ndarray
    ) -> np.ndarray:
        """The places at which a lane does not know of an access: some of them, if there are any.

        An atomic is known to its element too. Where `fenced`, a fence must follow the acquiring.
        """
        rows = lanes // self._threads
        if (idle := self.active[rows] < times).any():
            return np.flatnonzero(idle)
        if self._acquired[lanes].any():
            self._settle(np.unique(lanes))
        known = np.zeros(len(lanes), bool)
        if len(lanes) > BRIEF_SEARCH:
            known = self._known_to_blocks(times, lanes, bool(fenced.any()))
        for place in np.flatnonzero(~known).tolist():
            lane = lanes.item(place)
            points = self._published(lane, GRID) if fenced[place] else self._known(lane)
            if not self._search(points, times.item(place), elements.item(place), THREAD):
                return np.array([place])
        return np.zeros(0, np.int64)

    def heard_by_all(
        self, lanes: np.ndarray, starts: np.ndarray, fenced: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each stretch of lanes, an element and a time until which all know it, or time 0."""
        if self._acquired[lanes].any():
            self._settle(np.unique(lanes))
        heard = self._heard[int(fenced)].reshape(2, -1)[:, lanes]
        until, element = np.minimum.reduceat(heard, starts, 1)
        return element, until * (element == np.maximum.reduceat(heard[1], starts))

    def known_to_element(self, element: int, until: int, times: np.ndarray, near: bool) -> Mask:
        """Which accesses it had heard of by then. With `near`, one block has made them all."""
        numbers, which = np.unique(self.thread_of(times), return_inverse=True)
        scopes = self._scopes if near else [GRID]
        points = [(self._place(element, scope, numbers.item(0)), until) for scope in scopes]
        reached = dict(self._walk(points, int(times.min())))
        known = [
            max(reached.get(self._group(level, number), 0) for level in self._levels)
            for number in numbers.tolist()
        ]
        return np.asarray(times < np.array(known, np.int64)[which])

    def _known_to_blocks(self, times: np.ndarray, lanes: np.ndarray, fenced: bool) -> np.ndarray:
        """One block often knows all that another did, and one brief search then serves them all."""
        pairs = self.thread_of(times) // self._threads * len(self.active) + lanes // self._threads
        _, firsts, which, counts = np.unique(pairs, True, True, True)
        latest, until = times[firsts], np.full(len(firsts), self.now)
        np.maximum.at(latest, which, times)
        np.minimum.at(until, which, (self._fenced[GRID] if fenced else self.met)[BLOCK, lanes])
        known = counts > 1
        for pair in np.flatnonzero(known).tolist():
            lane, number = lanes.item(firsts[pair]), self.numbers.item(lanes[firsts[pair]])
            points = [
                (self._group(BLOCK, number), until.item(pair)),
                (self._group(BLOCK, number, GRID), self.met.item(BLOCK, lane)),
            ]
            known[pair] = self._search(points, latest.item(pair), NO_ELEMENT, BLOCK)
        return np.asarray(known[which])

    def _group(self, level: int, number: int, part: int = ALL) -> Timeline:
        thread = number % self._threads
        if level >= LANES:
            return THREAD, number - thread % WARP + level - LANES, part
        return level, number - (0, thread % WARP, thread)[level], part

    def _place(self, element: int, scope: int, number: int) -> Timeline:
        return ELEMENT, element, GRID if scope == GRID else number // self._threads

    def _link(self, points: list[Point], target: Timeline, time: int) -> None:
        for source, until in points:
            known = self._between[source, target]
            if not known or known[-1][2] < until:
                known.append((time, source, until))
                self._into[target].append(known[-1])

    def _settle(self, lanes: np.ndarray) -> None:
        """Record what these lanes' latest atomics have acquired."""
        if not len(lanes := lanes[self._acquired[lanes] != 0]):
            return
        columns = self.numbers, self._element, self._acquired
        for number, element, until in zip(*(c[lanes].tolist() for c in columns), strict=True):
            for scope in self._scopes:
                edge = self.now, self._place(element, scope, number), until
                for level in self._levels:
                    self._into[self._group(level, number)].append(edge)
        self._heard[0].reshape(2, -1)[:, lanes] = self._acquired[lanes], self._element[lanes]
        self._acquired[lanes] = 0

    def _stop_spinning(self, mask: Mask) -> np.ndarray:
        lanes = np.flatnonzero(self._batch.spread(mask))
        self.tick()
        self._settle(lanes)
        self._element[lanes] = NO_ELEMENT
        return lanes

    def _meetings(self, met: np.ndarray, lane: int) -> list[tuple[int, int]]:
        """The levels at which a lane has met others, and when."""
        times = met[:, lane].tolist()
        mates = [level for level in range(LANES, len(times)) if times[level] > times[ONE_WARP]]
        return [(level, times[level]) for level in (*self._levels[1:], *mates) if times[level]]

    def _known(self, lane: int) -> list[Point]:
        times = (THREAD, self.now), *self._meetings(self.met, lane)
        return [(self._group(level, self.numbers.item(lane)), time) for level, time in times]

    def _own_fence(self, lane: int, scope: int) -> list[Point]:
        met, number = self._fenced[scope], self.numbers.item(lane)
        times = (THREAD, met.item(THREAD, lane)), *self._meetings(met, lane)
        return [(self._group(level, number), time) for level, time in times if time]

    def _published(self, lane: int, scope: int) -> list[Point]:
        """What has passed a fence, as far as this lane knows."""
        points = self._own_fence(lane, scope)
        for level, time in self._meetings(self.met, lane):
            if (group := self._group(level, self.numbers.item(lane), scope)) in self._into:
                points.append((group, time))
        return points

    def _acquired_since_fence(self, lane: int) -> list[Point]:
        """What others have published to the grid needs no further fence to be passed on."""
        points = []
        number = self.numbers.item(lane)
        for level, until in (THREAD, self.now), *self._meetings(self.met, lane):
            edges = self._into.get(self._group(level, number), [])
            count = bisect_right(edges, until, key=_when)
            if count and (latest := edges[count - 1][0]) > self._fenced[GRID].item(level, lane):
                points.append((self._group(level, number, ACQUIRED), latest))
        return points

    def _search(self, points: list[Point], time: int, element: int, level: int) -> bool:
        """Whether edges lead to `points` from the access at `time`, as one of a `level`'s."""
        number, steps = self.thread_of(time), BRIEF_SEARCH if level == BLOCK else math.inf
        goals = [self._group(wide, number) for wide in self._levels if wide >= level]
        near = [self._group(w, number, scope) for w in self._levels for scope in self._scopes]
        near += goals
        goals.append((ELEMENT, element, GRID))
        return any(timeline in goals for timeline, _ in self._walk(points, time, near, steps))

    def _walk(
        self, points: list[Point], time: int, near: Sequence[Timeline] = (), steps: float = math.inf
    ) -> Iterator[Point]:
        """The points after `time` from which edges lead to these, each later than the last."""
        reached: dict[Timeline, int] = {}
        later: deque[tuple[Timeline, int, int]] = deque()
        while points or later:
            if points:
                timeline, until = points.pop()
                if until > (since := reached.get(timeline, time)):
                    yield timeline, until
                    reached[timeline] = until
                    later.append((timeline, since, until))
                    # Try first the edges straight from the access: a lock has thousands of others.
                    for source in near if timeline[2] > ACQUIRED else ():
                        edges = self._between.get((source, timeline), [])
                        if count := bisect_right(edges, until, key=_when):
                            points.append(edges[count - 1][1:])
            else:
                (kind, first, part), since, until = later.popleft()
                edges = self._into.get((kind, first, ALL if part == ACQUIRED else part), [])
                begin, end = (bisect_right(edges, bound, key=_when) for bound in (since, until))
                if (steps := steps - (end - begin)) >= 0:
                    points = [
                        e[1:] for e in edges[begin:end] if part != ACQUIRED or e[1][2] == GRID
                    ]
