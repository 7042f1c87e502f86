"""The head of a `for` loop."""

import ast
from itertools import count
from typing import Any, NamedTuple

from gemm._engine.cuda_cpp.arithmetic import cast, compare, select
from gemm._engine.cuda_cpp.code import ONE, ZERO, CppExpr, Linear, fits
from gemm._engine.cuda_cpp.expressions import Expressions
from gemm._engine.cuda_cpp.ranges import MAX_ITERATIONS, at_least, narrowed
from gemm._engine.cuda_cpp.variables import Variable, codes, effect_of
from gemm._engine.frontend.datatypes import Number
from gemm._engine.frontend.promotion import INT64
from gemm.intrinsics import unrolled


class LoopHead(NamedTuple):
    text: str
    counter: Variable
    facts: tuple[Linear, ...]
    is_target: bool  # the counter is the loop's own variable, so that nothing need assign that


def _counting(values: Expressions, counter: Variable, bounds: list[CppExpr]) -> tuple[str, CppExpr]:
    """The head, and the test in it."""
    start, stop, step = bounds
    low, high = start.low, start.high
    if step.high > 0:
        high = max(high, min(stop.high - 1, high + step.high * MAX_ITERATIONS) + step.high)
    if step.low < 0:
        low = min(low, max(stop.low + 1, low + step.low * MAX_ITERATIONS) + step.low)
    counter.include(low, high, values.out.unit.turn)
    now = counter.read()
    up, down = compare("<", now, stop), compare(">", now, stop)
    test = up if step.low >= 0 else select(compare(">", step, ZERO), up, down)
    if step.value is not None and step.value < 0:
        advance = f"--{now}" if step.value == -1 else f"{now} -= {-step.value}"
    else:
        advance = f"++{now}" if step.value == 1 else f"{now} += {step}"
    return f"for ({counter.declaration()} = {start}; {test}; {advance})", test


def loop_head(values: Expressions, node: ast.For, changed: set[str]) -> LoopHead:
    """`changed` has the variables that its body assigns. It readies the loop's temporaries."""
    out, code = values.out, values.function.code
    item: Any = values.op(node.target, "item")
    length: Any = values.op(node.iter, "length")
    sequence, position = length.op.args[0], values.op(node, "more").op.args[0]  # type: ignore[union-attr]
    copy = values.definitions[sequence][0]
    made = values.definitions.get(copy.op.args[0], []) if copy.op.args[0].startswith("$") else []
    key = made[0].key if len(made) == 1 else None
    targets = {one.id for one in ast.walk(node.target) if isinstance(one, ast.Name)}

    def fixed(name: str, value: Any, kind: Any) -> Any:
        """Python works it out only once."""
        varies = effect_of(value) or out.depends(value, changed | targets)
        sliced = any("max(" in code.text for code in codes(value))  # too long for a head
        if sliced and not varies and getattr(kind, "kind", "") in ("zip", "enumerate"):
            return tuple(map(fixed, (f"{name}_{n}" for n in count()), value, kind.items))
        return out.hold((node, name), name, value, kind) if varies or sliced else value

    integer, name = Number(INT64), ast.unparse(node.target)
    name = name if name in targets else "item"
    ops = [op for block in code.blocks for op in block.ops if op.node is node and op.kind == "jump"]
    outlives = code.live[ops[0].data[0].index] | code.live[ops[-1].data[0].index]
    own = isinstance(node.target, ast.Name) and name not in changed and name not in outlives
    counts = key is range or key is unrolled
    dtype = item.meaning.type.dtype if item and counts else INT64
    if counts:
        given = [cast(cast(bound, dtype), INT64) for bound in values.operands(made[0])]
        start, stop, step = (ZERO, *given, ONE) if len(given) == 1 else (*given, ONE)[:3]
        bounds = [start, fixed(f"{name}_stop", stop, integer), fixed(f"{name}_step", step, integer)]
        if out.depends(start, targets):
            bounds[0] = fixed(f"{name}_start", start, integer)
    else:
        items = fixed("items", values.result(copy), copy.operands[0].type)
        listed = getattr(copy.operands[0].type, "kind", "") == "tuple" and items
        if own and listed and isinstance(items[0], CppExpr):
            each = out.storage((node, "each"), name, item.meaning.type, name)
            each.include(min(x.low for x in items), max(x.high for x in items), out.unit.turn)
            array = values.operations.as_array(f"{name}s", items)
            return LoopHead(f"for ({each.declaration()} : {array.token})", each, (), True)
        values.known[sequence], own = items, False
        bounds = [ZERO, values.result(length), ONE]

    counter = out.storage(
        (node, own), name if own else f"{name}_index", integer, name if own else ""
    )
    text, test = _counting(values, counter, bounds)
    start, _, step = bounds
    facts = test.if_true
    if not out.depends(start, changed) and (step.low >= 0 or step.high <= 0):
        facts += (
            at_least(counter.read(), start) if step.low >= 0 else at_least(start, counter.read())
        )
    now = narrowed(counter.read(), facts)
    if not counts:
        values.known[position] = now
    elif item:
        values.known[item.op.target] = cast(now, dtype)
    pragma = "#pragma unroll\n" * (key is unrolled)
    return LoopHead(pragma + text, counter, facts, own and fits(now.low, now.high, dtype))
