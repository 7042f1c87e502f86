"""Changes to a program's host code. Each is made to the recorded calls, which are then replayed."""

import itertools
import linecache
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gemm._engine.profiler.result import duration
from gemm._engine.profiler.suggestions.facts import listed
from gemm._host.recording import ON_DEVICE, TO_DEVICE, TO_HOST, HostCall
from gemm._timeline import costs
from gemm._timeline.simulation import Simulation
from gemm.hardware import KIB, Card

LEAST_GAIN = 0.1
LOOP = 4  # calls from one line that make a loop
MERGED = 10  # launches that "launch less often" makes one
SMALL_BYTES = 4 * KIB  # a copy of no more is made for its wait, as to read a loss
STREAMS = 3  # for copies in, kernels and copies out


class Cure(NamedTuple):
    text: str
    lines: tuple[int, ...]
    seconds: float  # the program's estimated time afterwards


class _Change(NamedTuple):
    text: str
    blamed: Sequence[HostCall]
    calls: Sequence[HostCall]


def _is_transfer(call: HostCall) -> bool:
    return call.kind == "copy" and call.name != ON_DEVICE


def _repeats(calls: Iterable[HostCall]) -> list[HostCall]:
    """Those that a loop makes, apart from the last at each line."""
    calls = list(calls)
    counts, last = Counter(call.place for call in calls), {call.place: call for call in calls}
    return [call for call in calls if counts[call.place] >= LOOP and call is not last[call.place]]


class Editor:
    """Each method gives one change, if the program has the fault that it cures."""

    def __init__(self, calls: Sequence[HostCall], card: Card, empty: float) -> None:
        self._calls, self._card, self._empty = calls, card, empty

    def _without(self, dropped: Iterable[HostCall]) -> list[HostCall]:
        gone = set(map(id, dropped))
        return [call for call in self._calls if id(call) not in gone]

    def _first_uses(self) -> list[HostCall]:
        return _repeats(call for call in self._calls if call.name == "new argument")

    def keep_on_device(self) -> Iterator[_Change]:
        """A copy is needless if the same data has crossed before, or will be sent back."""
        copies = [call for call in self._calls if _is_transfer(call)]
        last_sent = {call.content: i for i, call in enumerate(copies) if call.name == TO_DEVICE}
        seen, needless = set(), list[HostCall]()
        for i, call in enumerate(copies):
            again = call.content in seen and (call.hidden or call.name == TO_DEVICE)
            returns = call.name == TO_HOST and last_sent.get(call.content, 0) > i
            if call.content is not None and (again or returns):
                needless.append(call)
            seen.add(call.content)
        if not needless:
            return
        gone = set(map(id, needless))
        helpers = [
            one
            for before, after in itertools.pairwise(self._calls)
            for one, copy in ((before, after), (after, before))
            if id(copy) in gone
            and ((one is before and one.kind == "allocate") or (one.kind == "wait" and one.hidden))
        ]
        if any(call.hidden for call in needless):
            cause = "A NumPy array that is given to a kernel is copied in and out at every launch."
        else:
            cause = "The same data crosses between the host and the device again and again."
        yield _Change(
            f"Keep the arrays on the device. {cause} Call cuda.to_device once for each, pass the "
            f"device arrays, and copy_to_host only the final result: that saves {len(needless):,} "
            f"of the {len(copies):,} copies.",
            needless,
            self._without(needless + helpers),
        )

    def stop_synchronising(self) -> Iterator[_Change]:
        def reads(call: HostCall) -> bool:
            return call.name == TO_HOST and call.bytes <= SMALL_BYTES and costs.holds_host(call)

        stops = (c for c in self._calls if not c.hidden and (c.kind == "wait" or reads(c)))
        if not (repeated := _repeats(stops)):
            return
        places = {call.place for call in repeated}
        reading = [c for c in self._calls if c.name == "element" and c.place in places]
        how = "A stream already keeps its launches in order, so wait once, after the loop."
        if any(map(reads, repeated)):
            how = (
                "Reading a value back makes the host wait too. Keep such values in a device array "
                "and read them after the loop, or test them only every 50 steps or so."
            )
        yield _Change(
            f"Stop synchronising in the loop, where the host and the GPU take turns. {how}",
            repeated,
            self._without(repeated + reading),
        )

    def allocate_once(self) -> Iterator[_Change]:
        allocations = (call for call in self._calls if call.kind == "allocate")
        if repeated := _repeats(c for c in allocations if c.name not in ("freeing", "new pages")):
            freeing = [call for call in self._calls if call.name == "freeing"]
            yield _Change(
                "Allocate once. Make these arrays before the loop, and fill them again with "
                "copy_to_device, or pass them as `out`.",
                repeated,
                self._without(repeated + freeing + self._first_uses()),
            )

    def slice_once(self) -> Iterator[_Change]:
        if repeated := _repeats(c for c in self._calls if c.name == "slice" and not c.hidden):
            yield _Change(
                "Do not slice device arrays in the loop: a slice costs as much Python as a launch. "
                "Make the slices once, or pass the kernel the whole array and an offset.",
                repeated,
                self._without(repeated + self._first_uses()),
            )

    def pin_and_overlap(self) -> Iterator[_Change]:
        large = [call for call in self._calls if _is_transfer(call) and call.bytes > SMALL_BYTES]
        pageable = [call for call in large if not call.pinned]
        pinned = {id(call): replace(call, pinned=True) for call in pageable}
        for before, call in zip(pageable, pinned.values(), strict=True):
            call.host_seconds *= costs.call_seconds(call) / costs.call_seconds(before)
            call.gpu_seconds = min(call.gpu_seconds, costs.copy_seconds(call, self._card))
        calls = [pinned.get(id(call), call) for call in self._calls]
        pin = (
            "Copy through arrays from cuda.pinned_array, made once beforehand since that is slow: "
            "the GPU reaches them directly, and ordinary memory only through the driver's buffer."
        )
        overlapped = self._overlapped(calls)
        if overlapped and Simulation(overlapped).seconds < 0.9 * Simulation(calls).seconds:
            overlap = (
                f"Give the pieces to {STREAMS} streams in turn, each with its own arrays, and wait "
                "only at the end. Then one piece is copied while another is computed."
            )
            text = f"Pin and overlap. {pin} {overlap}" if pageable else f"Overlap. {overlap}"
            yield _Change(text, large, overlapped)
        elif pageable:
            yield _Change(f"Pin the host's arrays. {pin}", pageable, calls)

    def _overlapped(self, calls: Sequence[HostCall]) -> list[HostCall] | None:
        """A piece begins with fresh data for the device, after a launch."""
        result, piece, launched, fetched = [], 0, False, set()
        for call in calls:
            if call.name == TO_HOST and call.content is not None:
                fetched.add(call.content)
            elif call.name == TO_DEVICE and call.bytes > SMALL_BYTES:
                if call.content in fetched:  # it needs an earlier piece's result
                    return None
                piece, launched = piece + launched, False
            launched |= call.kind == "launch"
            if call.kind in ("launch", "copy"):
                call = replace(call, stream=1 + piece % STREAMS, asynchronous=True, pinned=True)
            if call.kind not in ("wait", "record", "follow"):
                result.append(call)
        return result if piece >= 2 else None

    def _joined(self, first: HostCall, second: HostCall, saved: float = 0) -> HostCall:
        longer = max(first.gpu_seconds, second.gpu_seconds)
        seconds = max(first.gpu_seconds + second.gpu_seconds - self._empty - saved, longer)
        return replace(first, gpu_seconds=seconds, arrays=(*first.arrays, *second.arrays))

    def fuse(self) -> Iterator[_Change]:
        """Neighbours in a stream, with the same threads and an array in common."""
        calls, chain = list[HostCall](), list[HostCall]()
        chains: list[list[HostCall]] = []
        at = 0  # where the chain's one launch is
        for call in self._calls:
            if call.kind == "launch":
                shared = set(call.arrays).intersection(chain[-1].arrays if chain else ())
                if (
                    shared
                    and (call.threads, call.stream) == (chain[0].threads, chain[0].stream)
                    and all(call.name != earlier.name for earlier in chain)
                ):
                    unmoved = 2 * max(size for _, size in shared) / self._card.bytes_per_second
                    calls[at] = self._joined(calls[at], call, unmoved)
                    chain.append(call)
                    continue
                chains.append(chain := [call])
                at = len(calls)
            elif call.kind == "copy" or costs.holds_host(call):
                chain = []
            calls.append(call)
        kinds = {tuple(call.name for call in chain): chain for chain in chains if len(chain) > 1}
        if kinds:
            yield _Change(
                f"Fuse {'; and '.join(map(listed, kinds))} into one kernel, if each "
                "thread needs only what the same thread has just computed. That saves launches, "
                "and a trip to global memory between them.",
                [call for chain in kinds.values() for call in chain],
                calls,
            )

    def launch_less(self) -> Iterator[_Change]:
        """Launches can be merged only where the host does not wait between them."""
        calls, merged = list[HostCall](), list[HostCall]()
        open_launches: dict[Any, tuple[int, int]] = {}  # where each is, and how many it holds
        for call in self._calls:
            if costs.holds_host(call):
                open_launches.clear()
            elif call.kind == "launch" and call.gpu_seconds < call.host_seconds:
                key = call.place, call.name, call.stream
                at, count = open_launches.get(key, (0, MERGED))
                if count < MERGED:
                    calls[at], open_launches[key] = self._joined(calls[at], call), (at, count + 1)
                    merged.append(call)
                    continue
                open_launches[key] = len(calls), 1
            calls.append(call)
        if len(merged) >= LOOP:
            names = listed(call.name for call in merged)
            yield _Change(
                f"Launch less often. Python takes longer to launch {names} than the GPU "
                f"takes to run it. Give each launch {MERGED} times the work: a larger batch, "
                "several arrays as one, or a loop over the steps inside the kernel.",
                merged,
                calls,
            )

    def move_to_gpu(self) -> Iterator[_Change]:
        if own := [call for call in self._calls if call.kind == "own"]:
            yield _Change(
                "Your own Python and NumPy keep the GPU waiting, before this line. Do that work "
                "beforehand or in a kernel, or launch first and do it while the GPU is busy.",
                own,
                self._without(own),
            )

    def faster_kernel(self, profiles: Mapping[str, Any]) -> Iterator[_Change]:
        launches = [call for call in self._calls if call.kind == "launch"]
        totals = Counter[str]()
        for call in launches:
            totals[call.name] += call.gpu_seconds  # type: ignore[assignment]
        if not totals:
            return
        name = max(totals, key=totals.__getitem__)
        if speed := profiles.get(name):
            if not speed.suggestions:
                return
            share = speed.suggestions[0].seconds / speed.seconds
            text = f"Speed up `{name}`, as gemm.profile says: {speed.suggestions[0].text}"
        elif name == "gemm.matmul":
            return
        else:
            share = 1 / 2
            text = f"Speed up `{name}`: gemm.profile will say how. Suppose that its time is halved."
        calls = [
            replace(call, gpu_seconds=max(call.gpu_seconds * share, self._empty))
            if call.kind == "launch" and call.name == name
            else call
            for call in self._calls
        ]
        yield _Change(text, [call for call in launches if call.name == name], calls)


def _where(blamed: Sequence[HostCall]) -> tuple[str, tuple[int, ...]]:
    """The costliest line as text, and the numbers of all of them."""
    spent = Counter[tuple[str, int]]()
    for call in blamed:
        spent[call.place] += call.host_seconds + call.gpu_seconds  # type: ignore[assignment]
    places = [place for place, _ in spent.most_common() if place[1]]
    text = f"\n   line {places[0][1]}  {linecache.getline(*places[0]).strip()}" if places else ""
    return text.rstrip(), tuple(dict.fromkeys(number for _, number in places))


def find_cures(editor: Editor, replayed: float, seconds: float, profiles: Any) -> list[Cure]:
    """Ranked by gain. `seconds` is the program's time, and `replayed` that of its calls' replay."""

    def worthwhile(*changes: Iterator[_Change]) -> Iterator[Cure]:
        for change in itertools.chain(*changes):
            if (share := Simulation(change.calls).seconds / replayed) < 1 - LEAST_GAIN:
                where, lines = _where(change.blamed)
                gain = f"The program would then take about {duration(share * seconds)}."
                yield Cure(f"{change.text} {gain}{where}", lines, share * seconds)

    # Each second choice would only make cheaper what its first choice removes.
    keep = list(worthwhile(editor.keep_on_device()))
    kept = min((cure.seconds for cure in keep), default=seconds) < seconds / 2
    cures = [
        *keep,
        *(() if kept else worthwhile(editor.pin_and_overlap(), editor.allocate_once())),
        *(list(worthwhile(editor.fuse())) or worthwhile(editor.launch_less())),
        *worthwhile(editor.stop_synchronising(), editor.slice_once(), editor.move_to_gpu()),
        *worthwhile(editor.faster_kernel(profiles)),
    ]
    return sorted(cures, key=lambda cure: cure.seconds)
