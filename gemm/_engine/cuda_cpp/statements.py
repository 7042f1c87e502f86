"""Print a typed function's statements, in the shape and with the comments of its source."""

import ast
import io
import re
import tokenize
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from gemm._engine.cuda_cpp.arithmetic import assigned, negated
from gemm._engine.cuda_cpp.code import FALSE, TRUE, CppExpr, Effect
from gemm._engine.cuda_cpp.expressions import TRUTH, Expressions
from gemm._engine.cuda_cpp.layout import remark
from gemm._engine.cuda_cpp.loops import loop_head
from gemm._engine.cuda_cpp.variables import Variable, Web, effect_of, matched, members, value_of
from gemm._engine.errors import SURPRISES, InternalError, Unsupported, surprise
from gemm._engine.frontend.datatypes import Composite, Number, Type, origins, tuple_of
from gemm._engine.frontend.flatten import RESULT
from gemm._engine.frontend.inference import TypedOp
from gemm._engine.frontend.source import Function, Site
from gemm._engine.rules.base import Operand


def comments_of(function: Function) -> dict[int, str]:
    first, text = min(function.lines), "\n".join(function.lines.values())
    tokens = tokenize.generate_tokens(io.StringIO(text + "\n").readline)
    found = (token for token in tokens if token.type == tokenize.COMMENT)
    return {first + token.start[0] - 1: remark(token.string[1:]) for token in found}


def _assigned_in(*nodes: ast.AST) -> set[str]:
    every = [part for node in nodes for part in ast.walk(node)]
    stored = {n.id for n in every if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {n.name for n in every if isinstance(n, ast.MatchAs) and n.name}


class Statements:
    def __init__(self, values: Expressions, result: Any) -> None:
        self.values, self.out, self.function = values, values.out, values.function
        self._result = result  # the variables that hold it
        self._comments = comments_of(self.function.function)

    def print(self) -> None:
        tree = self.function.function.tree
        self.out.line, self._read_to = tree.lineno, tree.lineno - 1
        self._completed: list[Variable | None] = []  # each enclosing loop's flag for its `else`
        for name in self.function.parameters:
            web = self.values.webs.of[name]
            self._pass_on(web, value_of(self.values.held(web)), web.type, web.reached())
        has_manual = ast.get_docstring(tree) is not None
        if has_manual:
            self._read_to = tree.body[0].end_lineno or 0
        if self._block(tree.body[has_manual:]) and self._result is not None:
            written = set(ast.walk(tree))
            for typed in self.values.definitions[RESULT]:
                if typed.op.node not in written:  # the path that has no `return`
                    self._return(typed)

    def _gap(self, line: int) -> None:
        """The comments and blank lines before this one."""
        lines = self.function.function.lines
        for number in range(self._read_to + 1, line):
            if number in self._comments or not lines[number].strip():
                self.out.line = number
                self.out.emit("", comment=self._comments.get(number, ""))
        self.out.line, self._read_to = line, max(self._read_to, line - 1)

    def _beside(self, last: int) -> str | None:
        """The comments up to the end of this line."""
        numbers, self._read_to = range(self._read_to + 1, last + 1), max(self._read_to, last)
        return "  ".join(self._comments[n] for n in numbers if n in self._comments) or None

    def _block(self, nodes: list[ast.stmt]) -> bool:
        """Whether a thread can reach its end."""
        for node in nodes:
            if not any(typed.op.kind == "step" for typed in self.values.by_node[node]):
                return False
            self._gap(node.lineno)
            try:
                goes_on = getattr(self, f"_{type(node).__name__}", self._simple)(node)
            except Unsupported as error:
                if self.function.function.built_in:
                    raise
                raise self._site(node).error(f"this cannot be printed as C++: {error}") from None
            except SURPRISES as error:
                raise self._site(node).error(surprise(error), InternalError) from error
            self._read_to = max(self._read_to, node.end_lineno or 0)
            if not goes_on:
                return False
        return True

    def _site(self, node: ast.stmt) -> Site:
        return Site(self.function.function, node.lineno)

    # Statements of one line

    def _effects(self, node: ast.AST) -> list[TypedOp]:
        """The ops in it that assign, store or raise, in order."""

        def parts(node: ast.AST) -> Iterator[ast.AST]:
            if isinstance(node, ast.NamedExpr):
                raise Unsupported("assign the value on a line of its own, without `:=`")
            yield node
            for child in () if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node):
                yield from parts(child)

        found = [
            typed
            for part in parts(node)
            for typed in self.values.by_node[part]
            if (
                typed.op.kind == "copy"
                and (typed.op.target == RESULT or id(typed) in self.values.webs.of)
            )
            or (typed.op.kind == "apply" and typed.op.data in ("setitem", "setattr", "raise"))
        ]
        return sorted(found, key=lambda typed: self.values.order[id(typed)])

    def _simple(self, node: ast.stmt) -> bool:
        start, effects = len(self.out.body), self._effects(node)
        if isinstance(node, ast.Assign):
            self._prepare(node, effects)
        if isinstance(node, ast.Expr) and self.values.by_node[node.value]:
            target = self.values.by_node[node.value][-1].op.target or ""
            last = self.values.definitions[target][-1]
            value = self.values.temporary(target, self.values.type_of(last))
            if isinstance(value, CppExpr) and value.effect:
                self.out.emit(re.sub(r"^\([a-z ]+\)", "", f"{value};"), value.effect)
        self._perform(effects)
        if isinstance(node, ast.Break) and (flag := self._completed[-1]):
            self.out.assign(flag, FALSE, TRUTH)
        if isinstance(node, ast.Break | ast.Continue):
            self.out.emit(f"{type(node).__name__.lower()};")
        if comment := self._beside(node.end_lineno or 0):
            made = [one for one in self.out.body[start:] if not (one.target and one.target.derived)]
            (made[-1] if made else self.out.emit("")).comment = comment
        return not isinstance(node, ast.Break | ast.Continue | ast.Return | ast.Raise)

    def _FunctionDef(self, node: ast.FunctionDef) -> bool:
        return True  # it is printed where it is called

    def _prepare(self, node: ast.Assign, effects: list[TypedOp]) -> None:
        """Python works out the whole right side before it assigns any of it."""
        values, webs = self.values, [self.values.webs.of.get(id(typed)) for typed in effects]
        first, unpacks = node.targets[0], values.op(node.targets[0], "unpack")
        if not effects:
            return
        reader = unpacks or effects[0]
        source = reader.operands[0 if unpacks else -1]
        flat = all(isinstance(part, ast.Name) for part in getattr(first, "elts", [first]))
        plain = {web.name: web for web in webs if web and web.reached() == [web]}.values()
        if flat and len(node.targets) == 1 and len(plain) == len(webs):
            held, kinds = [*map(values.held, plain)], [web.type for web in plain]
            self._direct(source, *((held, tuple_of(*kinds)) if unpacks else (held[0], kinds[0])))
        if len(effects) == 1:
            return
        value = values.read(source, reader)
        in_step = unpacks and len(node.targets) == 1 and isinstance(value, tuple)
        in_step = in_step and len(effects) == len(value) == len(getattr(first, "elts", ()))

        def spoiled(item: Any, before: list[Web | None]) -> bool:
            if effect_of(item) is Effect.WRITES or (effect_of(item) and None in before):
                return True
            return self.out.depends(item, {web.name for web in before if web})

        if in_step:
            whole: Any = source.type
            value = tuple(
                self.out.hold(
                    (node, i), f"new_{web.name}" if web else "value", item, whole.items[i]
                )
                if spoiled(item, webs[:i])
                else item
                for i, (item, web) in enumerate(zip(value, webs, strict=True))
            )
        elif spoiled(value, webs):
            value = self.out.hold((node, "all"), "value", value, source.type)
        if unpacks and isinstance(value, tuple):
            values.known[unpacks.op.target or ""] = value
        if source.name and source.name.startswith("$"):
            values.known[source.name] = value

    def _direct(self, source: Operand, held: Any, kind: Type) -> None:
        """If a call gives this value, let it write straight into these variables."""
        name = source.name or ""
        made = self.values.definitions[name] if name.startswith("$") else []
        if len(made) == 1 and made[0].op.kind == "call":
            self.values.destinations[id(made[0])] = held, kind

    def _perform(self, effects: list[TypedOp]) -> None:
        for typed in effects:
            if typed.op.target == RESULT:
                self._return(typed)
            elif web := self.values.webs.of.get(id(typed)):
                value = self.values.read(typed.operands[0], typed)
                self._assign(web, value, typed.operands[0].type)
            else:
                self.values.result(typed)

    def _assign(self, web: Web, value: Any, kind: Type) -> None:
        webs, declared = web.reached(), self.values.operations.declared.values()
        if web.assignments == 1 and any(value is view for view in declared):
            web.alias = value
        elif web in webs:
            web.alias, held = None, self.values.held(web)
            self.out.assign(held, value, kind)
            value = value_of(held)
        elif len(webs) > 1:
            value = self.out.hold((web, "once"), web.name, value, kind)
        self._pass_on(web, value, kind, webs)

    def _pass_on(self, web: Web, value: Any, kind: Type, webs: list[Web]) -> None:
        """Assign it also in each wider type that it will have where paths join."""
        for wider in webs:
            if wider is not web:
                converted = self.values.converted(value, kind, wider.type)
                self.out.assign(self.values.held(wider), converted, wider.type)

    def _return(self, typed: TypedOp) -> None:
        function, operand = self.function, typed.operands[0]
        self._direct(operand, self._result, function.result)
        packed = self.values.op(typed.op.node.value, "tuple")
        if packed and isinstance(self._result, list) and isinstance(function.result, Composite):
            for each in zip(packed.operands, self._result, function.result.items, strict=False):
                self._direct(*each)
        value = self.values.converted(
            self.values.read(operand, typed), operand.type, function.returned
        )
        value = self.values.converted(value, function.returned, function.result)
        if isinstance(function.result, Number):
            matched(self._result, value, self.out.unit.turn)
            self.out.emit(f"return {assigned(value, function.result.dtype)};")
            return
        given = {o for kind in function.parameters.values() for o in origins(kind)}
        if any(array.space == "local" for array in origins(function.result) - given):
            raise Unsupported("a C++ function cannot return its local array; make it in the caller")
        self.out.assign(self._result, value, function.result)
        if typed.op.node is not function.function.tree.body[-1]:
            self.out.emit("return;")

    # Branches

    def _either(
        self,
        test: CppExpr,
        comment: str | None,
        then: Callable[[], bool],
        otherwise: Callable[[], bool],
    ) -> bool:
        out, ends = self.out, []
        if test.value is not None:
            return then() if test.value else otherwise()
        bodies = []
        for arm, facts in ((then, test.if_true), (otherwise, test.if_false)):
            with out.nested(facts) as body:
                if arm():
                    ends.append(out.facts)
            bodies.append(body)
        out.emit(f"if ({test})", body=bodies[0], otherwise=bodies[1], comment=comment)
        out.facts = tuple(fact for fact in ends[0] if fact in ends[-1]) if ends else ()
        return bool(ends)

    def _after(self, skipped: list[ast.stmt], nodes: list[ast.stmt]) -> bool:
        self._read_to = max(self._read_to, skipped[-1].end_lineno or 0)
        return self._block(nodes)

    def _If(self, node: ast.If) -> bool:
        self._effects(node.test)
        test, comment = self.values.test(node.test), self._beside(node.test.end_lineno or 0)
        otherwise = partial(self._after, node.body, node.orelse)
        return self._either(test, comment, partial(self._block, node.body), otherwise)

    def _Assert(self, node: ast.Assert) -> bool:
        test, comment = self.values.test(node.test), self._beside(node.end_lineno or 0)
        if not (fails := self.values.op(node, "raise")):
            return True
        return self._either(
            negated(test), comment, lambda: bool(self.values.result(fails)), lambda: True
        )

    def _Match(self, node: ast.Match) -> bool:
        copy = self.values.by_node[node.subject][-1]
        subject = self.values.result(copy)
        if isinstance(subject, CppExpr):
            subject = self.out.hold((node, "subject"), "subject", subject, copy.operands[0].type)
        self.values.known[copy.op.target or ""] = subject
        return self._cases(node.cases)

    def _fits(self, pattern: ast.pattern) -> CppExpr:
        if isinstance(pattern, ast.MatchOr):
            return self.values.all_or_any(
                pattern, False, [partial(self._fits, p) for p in pattern.patterns]
            )
        if not isinstance(pattern, ast.MatchAs):
            return self.values.test(pattern)

        def bind() -> CppExpr:
            self._perform([t for t in self.values.by_node[pattern] if id(t) in self.values.webs.of])
            return TRUE

        tests = [partial(self._fits, pattern.pattern)] if pattern.pattern else []
        return self.values.all_or_any(pattern, True, [*tests, bind])

    def _cases(self, cases: list[ast.match_case]) -> bool:
        if not cases:
            return True
        case = cases[0]
        self._gap(case.pattern.lineno)
        guards = [partial(self.values.test, case.guard)] if case.guard else []
        test = self.values.all_or_any(case, True, [partial(self._fits, case.pattern), *guards])
        then, otherwise = partial(self._block, case.body), partial(self._cases, cases[1:])
        return self._either(test, self._beside(case.pattern.lineno), then, otherwise)

    # Loops

    def _While(self, node: ast.While) -> bool:
        out, flag = self.out, self._enter(node)
        self._effects(node.test)
        comment = self._beside(node.test.end_lineno or 0)
        with out.nested() as body:
            test = self.values.test(node.test)
            if body:  # the test needs statements of its own
                with out.nested() as leave:
                    out.emit("break;")
                out.emit(f"if ({negated(test)})", body=leave)
            head = f"while ({TRUE if body else test})"
            out.facts += test.if_true
            self._block(node.body)
        out.emit(head, body=body, comment=comment, keeps=self._carried(node))
        return self._leave(node, flag)

    def _For(self, node: ast.For) -> bool:
        out = self.out
        self._effects(node.iter)
        head = loop_head(self.values, node, _assigned_in(*node.body))
        flag, comment = self._enter(node), self._beside(node.iter.end_lineno or 0)
        with out.nested(head.facts) as body:
            effects = self._effects(node.target)
            if head.is_target:
                self.values.webs.of[id(effects[0])].alias = head.counter.read()
            else:
                self._perform(effects)
            self._block(node.body)
        keeps = self._carried(node)
        out.emit(head.text, body=body, comment=comment, declares=head.counter, keeps=keeps)
        return self._leave(node, flag)

    def _enter(self, node: ast.For | ast.While) -> Variable | None:
        self.out.forget(_assigned_in(node))
        breaks = any(isinstance(part, ast.Break) for part in ast.walk(node))
        flag = None
        if node.orelse and breaks:
            flag = self.out.storage((node, "flag"), "completed", TRUTH)
            self.out.assign(flag, TRUE, TRUTH)
        self._completed.append(flag)
        return flag

    def _carried(self, node: ast.For | ast.While) -> list[Variable]:
        step = next(typed for typed in self.values.by_node[node] if typed.op.kind == "step")
        top = next(i for i, block in self.function.blocks.items() if block.ops[0] is step)
        webs = (self.values.webs.at.get((top, name)) for name in sorted(_assigned_in(node)))
        return [one for web in webs if web for one in members(self.values.held(web))]

    def _leave(self, node: ast.For | ast.While, flag: Variable | None) -> bool:
        self._completed.pop()
        rest = partial(self._after, node.body, node.orelse)
        return self._either(flag.read(), None, rest, lambda: True) if flag else rest()
