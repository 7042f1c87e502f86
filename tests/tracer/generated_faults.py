"""Seeded random loops that may or may not have a fault."""

import random

from tests.tracer.sources import cell, kernel

HELPERS = """
@cuda.jit(device=True)
def chosen(test):
    if test:
        v = 2
    return v

@cuda.jit(device=True)
def down(depth, kept, passed):
    if depth <= 0:
        return passed
    below = down(depth - 1, kept, passed)
    return kept if depth == 3 else below
"""
SOURCES = (
    "blank[k]",
    "chosen(k < 9)",
    "chosen(k != 17 + t)",
    "cuda.atomic.exch(blank, 40 * i + k, 1)",
)
MOVES = (
    "{a} = {b} + {c}",
    "{a} += {b}",
    "{a} = {b} * (k % 7 == 9)",
    "{a} = {b} & k % 2",
    "{a}, {b} = {b}, {a}",
    "pair = ({a}, k)",
    "pair = (pair[1], pair[0] + 1)",
    "{a} = pair[0]",
    "{a} = pair[1]",
    "{a}, {b} = divmod({c}, 3)",
    "{a} = cuda.selp(k > 50, {b}, k)",
    "{a} = k if {b} > 0 else -k",
    "{a} = max({b}, 3)",
    "{a} = down(k % 3, {b}, k)",
    "{a} = down(k % 5, {b}, k)",
    "if k % 4 == t: {a} = {b}",
)
USES = ("out[i] += {a}", "out[i] = x[{a} % 2]", "if {a} > 0: out[i] = 1", "out[i] = pair[1]")


def example(seed):
    """Its source, and a kernel of `x`, `blank` and `out` with one source of undefined values."""
    choose = random.Random(seed)

    def line(options):
        return choose.choice(options).format(
            **dict(zip("abc", choose.sample("abc", 3), strict=True))
        )

    body = [f"a = {choose.choice(SOURCES)}", *(line(MOVES) for _ in range(5))]
    body.insert(
        choose.randrange(1, 8), f"if k == {choose.randrange(20, 50)}:\n        {line(USES)}"
    )
    source = "a = b = c = i + 1\npair = (a, b)\nfor k in range(40):\n    "
    source += "\n    ".join(body) + f"\n{line(USES)}\n{line(USES)}"
    helpers = {name: made for name, made in cell(HELPERS).items() if name in ("chosen", "down")}
    return source, kernel(source, "x, blank, out", **helpers)


def locking(seed):
    """Its source, and a kernel that takes the locks of `x` to change `out`, mostly as it should."""
    choose = random.Random(seed).choice

    def mostly(line):
        return choose([line] * 9 + [f"if k != {choose([0, 11, 23])}: {line}", f"if k < 9: {line}"])

    body = []
    for _ in range(choose([1, 2])):
        lock = choose(["0", "k % 3", "(k + i) % 2", "k // 8"])
        element = choose([lock] * 4 + [f"{lock} + 3 * (k // 2)"] * 3 + ["k % 3"])
        body += [
            f"while cuda.atomic.cas(x, {lock}, 0, 1): pass",
            mostly("cuda.threadfence()"),
            mostly(
                choose(["out[{}] += 1", "out[{}] = i", "out[60 + i] = out[{}]"]).format(element)
            ),
            mostly(choose(["cuda.threadfence()"] * 9 + ["cuda.threadfence_block()"])),
            f"cuda.atomic.exch(x, {lock}, 0)",
        ]
    source = "\n    ".join(["for k in range(24):", *body])
    return source, kernel(source)
