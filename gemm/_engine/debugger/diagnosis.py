"""What is wrong with a run: a wrong element's inputs, and the few lines to look at."""

import re
from dataclasses import dataclass, replace

from gemm._engine import Finding, Report
from gemm._engine.debugger import wording
from gemm._engine.debugger.explanation import Explanation
from gemm._engine.debugger.suspects import Suspect, Suspects
from gemm._engine.debugger.wording import Index, Reads
from gemm._engine.frontend.program import Program

MOST_LINES = 3
CALLED_FROM = re.compile(r" ?\(called from line (\d+)\)")
INDENT = " " * 14


@dataclass(frozen=True)
class Diagnosis:
    """The `findings` and the `suspects` name three lines at most, unless one finding has more."""

    why: Explanation | None
    wanted: Reads | None
    findings: list[Finding]
    left_out: list[Finding]
    suspects: list[Suspect]

    @property
    def lines(self) -> list[int]:
        faulty = [line for finding in self.findings for line in finding.lines]
        return list(dict.fromkeys(faulty + [each.site.kernel_line for each in self.suspects]))

    @property
    def inputs(self) -> str:
        if self.why is None:
            return ""
        got = f"It was made from {wording.reads(self.why.reads)}"
        if self.wanted is None:
            return f"{got}."
        if self.wanted != self.why.reads:
            return f"{got}.\nIt should be made from {wording.reads(self.wanted)}."
        if not self.wanted:
            return ""
        if self.why.uneven:
            return f"{got}.\nOf these, {wording.reads(self.why.uneven)} went in more than once."
        # The reference says which elements go in, but not how often.
        return f"{got}." if self.why.reused or self.why.notes else f"{got}, as it should be."

    @property
    def advice(self) -> str:
        text = []
        if self.suspects:
            where = "on a line of the finding, or on" if self.findings else "on"
            text.append(f"The mistake is most likely {where}:")
        for site, reason in self.suspects:
            text.append(f"  {site.label:<7}  {site.line.text.strip()}")
            text.append(INDENT + reason.replace("\n", f"\n{INDENT}" if len(reason) > 80 else " "))
        if count := len(self.left_out):
            more = "1 more finding" if count == 1 else f"{count} more findings"
            text.append(f"{more} may have the same cause. gemm.trace shows them all.")
        return "\n".join(text)


def diagnose(
    program: Program,
    report: Report,
    unwritten: str | None,
    why: Explanation | None,
    wanted: Reads | None,
    belongs: Index | None,
) -> Diagnosis:
    """`unwritten` names an output with elements left out; `why` is of a wrong one."""
    suspects, faults = Suspects(program, report), report.faults
    for fault in faults:
        if fault.kind != "race" or why or unwritten:  # with right numbers, it only lacks a barrier
            suspects.fault(fault)
    if unwritten:
        suspects.unwritten(unwritten)
    if why:
        suspects.wrong(why, wanted, belongs)

    # One mistake often makes many findings. The first is shown, and others if there is room.
    named = set(faults[0].lines if faults else ())
    chosen = []
    for suspect in suspects.ranked():
        if suspect.site.kernel_line not in named and len(named) < MOST_LINES:
            named.add(suspect.site.kernel_line)
            chosen.append(suspect)
    shown = []
    for fault in faults:
        if len(named.union(fault.lines)) <= max(len(named), MOST_LINES):
            named.update(fault.lines)
            shown.append(fault)
    faulty = {line for fault in shown for line in fault.lines}
    others = [each for each in chosen if each.site.kernel_line not in faulty]
    left_out = [fault for fault in faults if fault not in shown]
    calls = {int(number) for fault in shown for number in CALLED_FROM.findall(fault.message)}
    if len(named | calls) > MOST_LINES:  # the function's name must do
        shown = [replace(fault, message=CALLED_FROM.sub("", fault.message)) for fault in shown]
    return Diagnosis(why, wanted, shown, left_out, others)
