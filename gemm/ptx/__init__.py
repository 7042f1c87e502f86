"""What NVIDIA's compiler makes of a kernel: any kernel, or with no compiler, the course's.

`python -m tools.refresh_ptx` writes the shipped excerpts, and a test holds them to the compiler.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gemm._numba import Kernel
from gemm._numba.child_compiler import ptx_module
from gemm.hardware import Card, find_card
from gemm.ptx import cuts

__all__ = ["Excerpt", "compiled", "excerpt"]

_FOLDER = Path(__file__).parent
_MOST_SHOWN = 32


@dataclass(frozen=True, repr=False)
class Excerpt:
    """Consecutive PTX instructions. `len` counts them, and a slice of them is an excerpt too."""

    title: str
    compiler: str
    instructions: tuple[str, ...]
    _labelled: tuple[str, ...] = field(default=(), compare=False)  # with the labels among them

    def __len__(self) -> int:
        return len(self.instructions)

    def __getitem__(self, part: slice) -> "Excerpt":
        if not isinstance(part, slice):
            raise TypeError(f"take a slice, such as [:10], or use .instructions[{part!r}]")
        return Excerpt(self.title, self.compiler, self.instructions[part])

    def count(self, *opcodes: str) -> int:
        """How many instructions match any of `opcodes`, such as "fma", "ld.shared" or "add.f64".

        One matches if it has all the dotted parts named, so "fma.f32" finds `fma.rn.f32`.
        """
        return sum(any(cuts.is_a(name, line) for name in opcodes) for line in self.instructions)

    def loop(self, opcode: str = "") -> "Excerpt":
        """The innermost loop with the most of `opcode`, such as "fma"; by default, the longest."""
        if not self._labelled:
            raise ValueError("a slice or a shipped excerpt has no labels to find a loop by")
        title = f"{self.title}: an innermost loop"
        return _with_labels(title, self.compiler, cuts.innermost_loop([*self._labelled], opcode))

    @property
    def registers(self) -> int | None:
        """What the assembler gave a thread of the whole kernel, if the heading says."""
        found = re.search(r"(\d+) registers", self.compiler)
        return int(found[1]) if found else None

    @property
    def text(self) -> str:
        """All of it, to `print`, with the labels that branches go to where they are known."""
        lines = self._labelled or self.instructions
        return "\n".join([f"// {self.title}", f"// {self.compiler}", *lines])

    def __repr__(self) -> str:
        lines = [f"// {self.title}", f"// {self.compiler}", *self.instructions[:_MOST_SHOWN]]
        if len(self) > _MOST_SHOWN:
            lines.append(f"// ... and {len(self) - _MOST_SHOWN} more instructions")
        return "\n".join(lines)


def _with_labels(title: str, compiler: str, lines: list[str]) -> Excerpt:
    return Excerpt(title, compiler, tuple(cuts.without_labels(lines)), tuple(lines))


def compiled(kernel: Kernel, *args: Any, card: Card | str = "H100") -> Excerpt:
    """The PTX that `kernel[grid, block](*args)` would run on `card`. Nothing is launched.

    It needs NVIDIA's compiler, but no GPU. Only the arguments' types and layouts matter, so tiny
    arrays will do. `.loop()` gives the innermost loop, and `print(code.text)` shows everything.
    """
    module = ptx_module(kernel, args, find_card(card).capability)
    return _with_labels(
        kernel.__name__, cuts.compiler_of(module.ptx, module.registers), cuts.body(module.ptx)
    )


def excerpt(name: str) -> Excerpt:
    """The shipped excerpt of that name. It is the same on every machine."""
    files = {path.stem: path for path in sorted(_FOLDER.glob("*.ptx"))}
    if name not in files:
        raise ValueError(f"there is no excerpt {name!r}: choose from {', '.join(files)}")
    title, compiler, *instructions = files[name].read_text(encoding="utf-8").splitlines()
    return Excerpt(title.removeprefix("// "), compiler.removeprefix("// "), tuple(instructions))
