"""Rank a kernel's lines by how likely each is to hold the mistake.

Each symptom puts weight on the line where it shows, and less on the lines that it depends on.
A line's weights are multiplied, so one that could cause every symptom comes first. They are
guesses, and tests/exercises/mutants.py measures how good.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from gemm._engine import Finding, Report
from gemm._engine.checks.base import subscript
from gemm._engine.debugger import wording
from gemm._engine.debugger.dependences import Dependences, SourceStatement, names
from gemm._engine.debugger.explanation import Explanation
from gemm._engine.debugger.wording import Index, Reads
from gemm._engine.frontend.program import Program
from gemm._engine.frontend.source import Site

STRONG, FAIR, WEAK, NONE = 1, 0.5, 0.2, 0.03
FADING = 0.7  # of a weight, with each step away from the symptom
COMPLEXITY = 0.35  # the power by which a line with more in it is likelier to be wrong
FAINTEST = 0.15  # of the first suspect's weight


class Suspect(NamedTuple):
    site: Site
    reason: str


class Clue(NamedTuple):
    weight: float
    reason: str


def _fetched(why: Explanation, name: str) -> dict[Site, Counter[Index]]:
    """How often each line fetched each element of an argument, on the way to this one."""
    fetched: dict[Site, Counter[Index]] = defaultdict(Counter)
    for fetch in why.lineage.fetches:
        if fetch.access.array.name == name:
            fetched[fetch.access.site].update(map(tuple, fetch.elements.tolist()))
    return fetched


class Suspects:
    def __init__(self, program: Program, report: Report) -> None:
        self._arrays = report.arrays
        self._instructions = program.instructions
        self._dependences = Dependences([i.site for i in self._instructions])
        self._symptoms: list[dict[SourceStatement, Clue]] = []
        self._misfetches: dict[SourceStatement, str] = {}
        self._proven: set[SourceStatement] = set()  # to have fetched the wrong thing
        self._stale: dict[SourceStatement, str] = {}  # tests that kept an old value

    def ranked(self) -> list[Suspect]:
        weights, reasons = {}, {}
        for statement in (each for symptom in self._symptoms for each in symptom):
            clues = [symptom.get(statement, Clue(NONE, "")) for symptom in self._symptoms]
            mean = statistics.geometric_mean(max(clue.weight, NONE) for clue in clues)
            weights[statement] = mean * (1 + statement.complexity) ** COMPLEXITY
            reasons[statement] = self._misfetches.get(statement) or max(clues).reason
        order = sorted(weights, key=lambda statement: -weights[statement])
        likely = [each for each in order if weights[each] >= FAINTEST * weights[order[0]]]
        fetcher = [each for each in order if each in self._proven][:1]
        reasons |= self._stale
        ranking = dict.fromkeys([*fetcher, *self._stale, *likely])
        return [Suspect(each.site, reasons[each]) for each in ranking]

    # Symptoms

    def fault(self, finding: Finding) -> None:
        self._symptoms.append({})
        lines, array = {side.line for side in finding.sides}, finding.array
        sites = dict.fromkeys(i.site for i in self._instructions)
        for site in (s for s in sites if s.line in lines or s.kernel_line in finding.lines):
            if not array:
                self._blame_guards(site, STRONG, "a thread gets there")
                continue
            axes: list[int] = []
            if finding.kind == "out-of-bounds":
                pairs = enumerate(
                    zip(finding.element or (), self._arrays[array].shape, strict=False)
                )
                axes = [axis for axis, (i, size) in pairs if not 0 <= i < size]
            about = names(*self._dependences.at(site).indices(array, axes))
            self._blame_indices(site, array, STRONG, f"has a fault in its use of {array}", axes)
            self._blame_guards(site, STRONG, f"that element of {array} is used", about)
        if finding.kind == "uninitialized" and array:
            self._blame_writers(array, STRONG / FADING)

    def unwritten(self, array: str) -> None:
        self._symptoms.append({})
        self._blame_writers(array, STRONG)

    def wrong(self, why: Explanation, wanted: Reads | None, belongs: Index | None) -> None:
        """`why` is of a wrong element. Its value would be right for the one at `belongs`."""
        misread = [n for n in why.shapes if wanted and why.reads.get(n) != wanted.get(n)]
        for name in misread or [""]:
            self._symptoms.append({})
            if name and wanted:
                self._wrong_inputs(why, name, set(wanted.get(name, ())))
            else:
                self._miscomputed(why, WEAK if wanted else FAIR)
                if wanted and why.uneven:
                    self._repeated(why)
            self._blame_starts(why)
            for site, note in why.origins:
                self._blame(self._dependences.at(site), STRONG / FADING, f"{note} this line")
            if belongs is not None:
                other = subscript(why.array, belongs)
                reason = f"stores there the value that belongs in {other}"
                self._blame_indices(why.sites[-1], why.array, STRONG, reason)
                self._proven.clear()
                if len(misread) > 1:  # several inputs seldom go astray in step
                    self._blame(self._dependences.at(why.sites[-1]), 2 * STRONG, reason)

    def _miscomputed(self, why: Explanation, control_weight: float) -> None:
        self._blame_arithmetic(why, STRONG)
        for site in why.sites:
            self._blame_indices(site, None, control_weight, "picks elements on the way")
            self._blame_guards(site, control_weight, "a term goes in")

    def _repeated(self, why: Explanation) -> None:
        """The right elements went in, but some more often than others."""
        for name, elements in why.uneven.items():
            again = f"{wording.elements(name, elements)} goes in more than once"
            fetched = _fetched(why, name)
            fetched_once = max(sum(fetched.values(), Counter()).values()) == 1
            for site in (site for site, times in fetched.items() if times.keys() & elements):
                self._blame_indices(site, name, STRONG, f"reads {name}, and {again}")
                self._blame_guards(site, STRONG, f"{name} is read")
                for guard in self._dependences.guards(self._dependences.at(site))[:1]:
                    if fetched_once and guard.may_skip:
                        self._stale[guard] = f"when this is false, an old value stays:\n{again}"

    def _wrong_inputs(self, why: Explanation, name: str, right: set[Index]) -> None:
        """The wrong elements of this input went in."""
        got = set(why.reads.get(name, ()))
        missing, extra = right - got, got - right
        axes = [
            axis
            for axis in range(len(why.shapes[name]))
            if {index[axis] for index in got} != {index[axis] for index in right}
        ]
        # If the block did read the right ones, then they went astray later.
        staging = self._staging(why, name)
        later = bool(staging) and missing <= why.read_by_the_block(name)
        lost = wording.elements(name, list(missing))

        repeated = False
        for site, times in _fetched(why, name).items():
            if unwanted := [index for index in times if index in extra]:
                instead = f"in place of {lost}" if missing else "which should not go in"
                reason = f"fetched {wording.elements(name, unwanted)},\n{instead}"
            elif again := [index for index, count in times.items() if count > 1]:
                reason = f"fetched {wording.elements(name, again)} again,\nin place of {lost}"
                repeated = True
            else:
                continue
            if later and missing:  # then that is no proof against this line
                reason += "\n(the block reads those too: see where each is put and taken from)"
            elif not later:
                self._proven.add(self._dependences.at(site))
            self._misfetches.setdefault(self._dependences.at(site), reason)
        misread = bool(extra) or repeated

        for site in self._sites(name, "loads"):
            guilty = self._dependences.at(site) in self._misfetches
            weight = WEAK if later else STRONG if guilty else WEAK if misread else FAIR
            self._blame_indices(site, name, weight, f"reads {name}, yet {lost} is left out", axes)
            self._blame_guards(site, FAIR if misread or later else STRONG, f"{name} is read")
        for site, array in staging:
            weight = WEAK if not later else STRONG if misread else FAIR
            self._blame_indices(site, array, weight, f"passes it through {array}: check the index")
            self._blame_guards(site, STRONG if later and not misread else FAIR, f"{array} is used")
        self._blame_arithmetic(why, WEAK if misread else 0.9 * STRONG)
        self._blame_indices(why.sites[-1], why.array, WEAK, "stores it: check the index")
        if not extra:
            for statement, variable in self._dependences.overwriters(why.sites):
                self._blame(statement, STRONG / FADING, f"replaces {variable}, whose value is lost")

    def _staging(self, why: Explanation, name: str) -> list[tuple[Site, str]]:
        """The accesses to shared and local memory on the way, but for other inputs' own tiles."""
        others = {f.access.site for f in why.lineage.fetches} - {
            f.access.site for f in why.lineage.fetches if f.access.array.name == name
        }
        accesses = [access for part in why.lineage.contributions for access in part.event.accesses]
        inner = [access for access in accesses if access.array.space in ("shared", "local")]
        filled = {t.array for t in inner if t.action != "read" and t.site not in others}
        return list(dict.fromkeys((t.site, t.array.name) for t in inner if t.array in filled))

    # Weights

    def _blame(self, statement: SourceStatement, weight: float, reason: str) -> None:
        if weight > self._symptoms[-1].get(statement, Clue(0, "")).weight:
            self._symptoms[-1][statement] = Clue(weight, reason)

    def _blame_arithmetic(self, why: Explanation, weight: float) -> None:
        for statement in map(self._dependences.at, why.sites):
            for guard, name in self._dependences.deciding_guards(statement):
                self._blame(guard, max(weight, FAIR), f"decides which value {name} has")
            if statement.arithmetic:  # its indices are beside the point here
                share = ((1 + statement.arithmetic) / (1 + statement.complexity)) ** COMPLEXITY
                self._blame(
                    statement, weight * min(share, 1), "does arithmetic on the way: check it"
                )
            else:
                self._blame(statement, weight * WEAK, "passes a value on")

    def _blame_starts(self, why: Explanation) -> None:
        """A running maximum, sum or product that starts from a value that is not neutral."""
        for site, name, value in sorted(
            why.unchanged(), key=lambda each: each[2].dtype.kind != "f"
        ):
            statement = self._dependences.at(site)
            if name in statement.constants and self._dependences.is_extreme(statement, name):
                reason = f"starts {name} at {wording.number(value)}, and no value ever replaces it"
                self._blame(statement, STRONG / FADING**2, reason)
        path = [self._dependences.at(site) for site in why.sites]
        for statement in path:
            for name, value in statement.constants.items():
                neutral = {each.neutral_value(name) for each in path} - {None}
                if neutral and value is not None and value not in neutral:
                    self._blame(
                        statement, STRONG / FADING**2, f"starts {name} at {value:g}: check it"
                    )

    def _blame_indices(
        self, site: Site, array: str | None, weight: float, reason: str, axes: Collection[int] = ()
    ) -> None:
        statement = self._dependences.at(site)
        self._blame(statement, weight, reason)
        into = f"helps to index {array}" if array else "goes into an index"
        for setter, name, far in self._dependences.behind(
            statement, *statement.indices(array, axes)
        ):
            self._blame(setter, weight * FADING ** (far + 1), f"sets {name}, which {into}")

    def _blame_guards(
        self, site: Site, weight: float, what: str, about: Collection[str] = ()
    ) -> None:
        """A guard that tests none of the variables in `about`, if there are some, counts less."""
        statement = self._dependences.at(site)
        for guard in filter(
            lambda each: each.tests, [statement, *self._dependences.guards(statement)]
        ):
            behind = list(self._dependences.behind(guard, *guard.tests))
            tested = {*names(*guard.tests), *guard.sets, *(name for _, name, _ in behind)}
            share = weight if not about or tested.intersection(about) else weight * FAIR
            decides = f"decides {'how often' if guard.is_loop else 'whether'} {what}"
            self._blame(guard, share, decides)
            for setter, name, far in behind:
                self._blame(setter, share * FADING ** (far + 1), f"sets {name}, which {decides}")

    def _blame_writers(self, array: str, weight: float) -> None:
        for site in self._sites(array, "stores"):
            self._blame_indices(site, array, weight, f"writes {array}, but not all that it should")
            self._blame_guards(site, weight, f"{array} is written")

    def _sites(self, array: str, access: str) -> list[Site]:
        each = (i for i in self._instructions if any(a.name == array for a in getattr(i, access)))
        return list(dict.fromkeys(i.site for i in each))
