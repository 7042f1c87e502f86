"""How a recipe picks its part of a kernel's PTX. Each cut maps lines to fewer lines."""

from collections.abc import Callable

from gemm.ptx.cuts import innermost_loop

Cut = Callable[[list[str]], list[str]]


def _places(lines: list[str], text: str, least: int = 1) -> list[int]:
    places = [i for i, line in enumerate(lines) if text in line]
    if len(places) < least:
        raise ValueError(f"the PTX has {len(places)} of {text!r}, and the cut needs {least}")
    return places


def loop(opcode: str) -> Cut:
    return lambda lines: innermost_loop(lines, opcode)


def between(text: str) -> Cut:
    """What follows the first instruction that contains `text`, up to and with the second."""

    def cut(lines: list[str]) -> list[str]:
        first, second, *_ = _places(lines, text, least=2)
        return lines[first + 1 : second + 1]

    return cut


def span(first: str, last: str) -> Cut:
    """From the first instruction that contains `first` to the next that contains `last`."""

    def cut(lines: list[str]) -> list[str]:
        rest = lines[_places(lines, first)[0] :]
        return rest[: _places(rest, last)[0] + 1]

    return cut


def only(*texts: str) -> Cut:
    """Just the instructions that contain one of `texts`. The excerpt's title should say so."""
    return lambda lines: [line for line in lines if any(text in line for text in texts)]
