"""Find a part of a kernel's PTX."""

import operator
import re
from itertools import accumulate


def body(ptx: str) -> list[str]:
    """The labels and instructions of a module's kernel, one a line, and nothing else."""
    code = re.sub(r"//.*|\.loc\s.*", "", ptx)
    code = code[code.index("{", code.index(".entry")) :]
    depths = accumulate((character == "{") - (character == "}") for character in code)
    code = code[: operator.indexOf(depths, 0)]
    lines = []
    for statement in re.findall(r"[\w$]+:(?=\s)|[^\s;{}][^;]*;", code):
        words = statement.split()
        if not words[0].startswith("."):
            at = 2 if words[0].startswith("@") else 1
            lines.append(f"{' '.join(words[:at]):<15} {' '.join(words[at:])}".rstrip())
    return lines


def compiler_of(ptx: str, registers: int | None = None) -> str:
    release, target = (re.findall(p, ptx)[0] for p in (r"release ([\d.]+)", r"\.target (\w+)"))
    heading = f"compiled by CUDA {release} for {target}"
    return f"{heading}, in {registers} registers a thread" if registers else heading


def is_a(opcode: str, instruction: str) -> bool:
    """Whether it has all the dotted parts named: `fma.rn.f32` is an "fma.f32". "" names none."""
    own = next(word for word in instruction.split() if not word.startswith("@"))
    return set(opcode.split(".")) <= {"", *own.rstrip(";").split(".")}


def without_labels(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.endswith(":")]


def _loops(lines: list[str]) -> list[range]:
    """Each stretch from a label to a branch back to it, if control can reach that branch."""
    labels = {line[:-1]: i for i, line in enumerate(lines) if line.endswith(":")}
    branches = (re.search(r"\bbra\S* +([\w$]+);", line) for line in lines)
    targets = {
        i: labels[found[1]] for i, found in enumerate(branches) if found and found[1] in labels
    }
    ends = {}
    for end, start in targets.items():
        reached = {start}
        for i in range(start, end):
            if i in reached:
                reached.add(targets.get(i, start))
                if not lines[i].startswith(("bra", "ret", "exit")):
                    reached.add(i + 1)
        if end in reached:
            ends[start] = end
    return [range(start, end + 1) for start, end in ends.items()]


def innermost_loop(lines: list[str], opcode: str) -> list[str]:
    """Of the innermost loops that have `opcode`, the one that has it most often."""
    counts = {each: sum(is_a(opcode, lines[i]) for i in each) for each in _loops(lines)}
    loops = [each for each, count in counts.items() if count]
    if not loops:
        raise ValueError(f"no loop of the PTX contains {opcode or 'anything'}")
    inner = [a for a in loops if not any(b != a and b[0] in a and b[-1] in a for b in loops)]
    return [lines[i] for i in max(inner, key=counts.__getitem__)]
