"""From a function's statements to its lines: drop what is unused, declare, name and indent."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gemm._engine.cuda_cpp.code import ATOM, CppExpr, Effect
from gemm._engine.cuda_cpp.reserved import RESERVED
from gemm._engine.cuda_cpp.variables import TOKEN, Variable

WIDTH, INDENT = 100, "    "
STRING = re.compile(r'"[^"]*"')
WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")


@dataclass(eq=False)
class CppStatement:
    """With a `body`, `text` is its head. With a `target`, `text` is what is assigned to."""

    text: str
    line: int  # of the Python
    value: CppExpr | None = None
    target: Variable | None = None
    declares: Variable | None = None
    body: list["CppStatement"] | None = None
    otherwise: list["CppStatement"] = field(default_factory=list)
    comment: str | None = None
    items: Collection[CppExpr] = ()  # of a `value` in braces
    keeps: Collection[Variable] = ()  # alive from one iteration of this loop to the next

    @property
    def tokens(self) -> list[str]:
        return TOKEN.findall(f"{self.text} {self.value}")


class CppLine(NamedTuple):
    text: str
    python: int | None = None  # the number of the line that it comes from
    broken: bool = False  # it goes on in the next


def _in_ascii(letter: str) -> str:
    """é gives e, and θ gives theta."""
    if (plain := unicodedata.normalize("NFKD", letter)[0]).isascii():
        return plain
    return re.split("[ -]", unicodedata.name(plain, "u"))[-1].lower()


def identifier(name: str, taken: Collection[str]) -> str:
    """A name like this one that is free, and in ASCII."""
    name = re.sub(r"\W+", "_", "".join(map(_in_ascii, name)))
    name = name.lstrip("_") if re.match("_[_A-Z]", name) else name  # those are the compiler's
    name = name if re.match("[A-Za-z_]", name) else f"v{name}"
    name += "_" * bool(RESERVED.fullmatch(name))
    choices = (name, *(f"{name}_{n}" for n in range(2, len(taken) + 5)))
    return next(one for one in choices if one not in taken and not RESERVED.fullmatch(one))


def words(text: str) -> set[str]:
    """The names in some code, but not those in its strings and comments."""
    return set(WORD.findall(re.sub(f"{STRING.pattern}|//.*", "", text)))


def remark(text: str) -> str:
    """A comment. At the end of one, a backslash would swallow the next line."""
    return re.sub(r"(\\|\?\?/)$", r"\1 .", f"//{text}".rstrip())


def walk(body: list[CppStatement]) -> Iterator[CppStatement]:
    for statement in body:
        yield statement
        yield from walk([*(statement.body or ()), *statement.otherwise])


def prune(body: list[CppStatement], results: Collection[Variable]) -> set[str]:
    """Drop assignments that nothing reads. Give the tokens of the variables that remain."""
    every = list(walk(body))
    optional: dict[str, list[str]] = defaultdict(list)
    needed = [variable.token for variable in results]
    for statement in every:
        if variable := statement.target or (statement.body is None and statement.declares):
            optional[variable.token] += statement.tokens
        if not variable or (statement.value and statement.value.effect is Effect.WRITES):
            needed += TOKEN.findall(str(statement.value)) if variable else statement.tokens
    for token in needed:
        needed += optional.pop(token, ())
    for statement in every:
        if (variable := statement.target or statement.declares) and variable.token in optional:
            kept = statement.value and statement.value.effect is Effect.WRITES
            statement.text = f"{statement.value};" if kept else ""
            statement.target = statement.declares = statement.value = None
    return set(needed)


Path = tuple[tuple[int, int], ...]  # for each enclosing block, its identity and a place in it


class Scopes:
    """Declares each variable as late and as deep as it can be, and gives it a name."""

    def __init__(
        self, body: list[CppStatement], parameters: list[Variable], known: dict[str, Variable]
    ) -> None:
        self._blocks: dict[int, list[CppStatement]] = {}
        self._uses: dict[Variable, list[Path]] = {one: [((id(body), -1),)] for one in parameters}
        self._known, self._declared = known, set(parameters)
        self._unshared = {one for one in parameters if one.length}  # the caller's own arrays
        self._text: set[str] = set()
        self._live = {token for statement in walk(body) for token in statement.tokens}
        self._visit(body, ())
        self.names: dict[str, str] = {}
        self.before: dict[CppStatement, list[Variable]] = defaultdict(list)
        self.defines: set[CppStatement] = set()
        self._name(self._merged())

    def _visit(self, body: list[CppStatement], outer: Path) -> None:
        self._blocks[id(body)] = body
        for place, statement in enumerate(body):
            path = (*outer, (id(body), place))
            self._text |= words(f"{statement.text} {statement.value or ''}")
            kept = [one.token for one in statement.keeps if one.token in self._live]
            for token in [*statement.tokens, *kept]:
                own = self._known[token] is statement.declares and statement.body is not None
                where = (*path, (id(statement.body), -1)) if own else path
                self._uses.setdefault(self._known[token], []).append(where)
            if statement.declares:
                self._declared.add(statement.declares)
                self._unshared.add(statement.declares)
            for inner in (statement.body, statement.otherwise):
                if inner is not None:
                    self._visit(inner, path)

    @staticmethod
    def _start(uses: list[Path]) -> Path:
        """The first statement to use it, in the innermost block that has all its uses."""
        depth = 0
        while all(
            len(path) > depth + 1
            and (path[depth], path[depth + 1][0]) == (uses[0][depth], uses[0][depth + 1][0])
            for path in uses
        ):
            depth += 1
        return min(path[: depth + 1] for path in uses)

    @staticmethod
    def _overlap(a: Path, b: Path) -> bool:
        """Whether two variables with these starts could not share a name."""
        outer, inner = sorted((a, b), key=len)
        block, place = inner[len(outer) - 1]
        return block == outer[-1][0] and (len(a) == len(b) or place >= outer[-1][1])

    def _merged(self) -> list[tuple[list[Variable], Path]]:
        """Webs of one Python variable are never alive together, so they can share a variable."""
        groups: list[tuple[list[Variable], Path]] = []
        for variable, uses in self._uses.items():
            group, start = [variable], self._start(uses)
            for other, where in list(groups):
                if self._may_share(variable, other[0]) and self._overlap(start, where):
                    groups.remove((other, where))
                    group, start = other + group, self._start([where, start])
            groups.append((group, start))
        return groups

    def _may_share(self, a: Variable, b: Variable) -> bool:
        first, second = ((v.owner, v.name, TOKEN.sub("", v.declaration())) for v in (a, b))
        return bool(a.owner) and first == second and not {a, b} & self._unshared

    def _name(self, groups: list[tuple[list[Variable], Path]]) -> None:
        def claim(pair: tuple[list[Variable], Path]) -> tuple[bool, int]:
            """The user's own variables choose first, and of those the most used."""
            first = pair[0][0]
            return first.name != first.owner, -sum(len(self._uses[one]) for one in pair[0])

        named: list[tuple[str, Path]] = []
        for group, start in sorted(groups, key=claim):
            taken = {name for name, other in named if self._overlap(start, other)}
            named.append((name := identifier(group[0].name, taken | self._text), start))
            self.names |= {variable.token: name for variable in group}
            if not self._declared & {*group}:
                first = self._blocks[start[-1][0]][start[-1][1]]
                own = sum(self._known[token] in group for token in first.tokens)
                if first.target in group and first.text == first.target.token and own == 1:
                    self.defines.add(first)
                else:
                    self.before[first].append(max(group, key=lambda one: one.zeroed))

    def spelled(self, text: str) -> str:
        return TOKEN.sub(lambda found: self.names[found[0]], text)

    def _sentence(self, statement: CppStatement) -> str:
        text, value = self.spelled(statement.text), statement.value
        if value is None:
            return text
        if statement in self.defines and statement.target:
            return self.spelled(f"{statement.target.declaration()} = {value};")
        if statement.items:
            each = (f"{text}[{i}] = {item};" for i, item in enumerate(statement.items))
            short = all(item.level == ATOM for item in statement.items)
            return self.spelled((" " if short else "\n").join(each))
        if self.spelled(value.text) == text:
            return ""
        if value.parts and value.parts[1] in "+ - * / % & | ^ << >>".split():  # noqa: SIM905
            left, symbol, right = value.parts
            if self.spelled(left.text) == text:
                return self.spelled(f"{text} {symbol}= {right};")
        return self.spelled(f"{text} = {value};")

    def lines(self, body: list[CppStatement], depth: int = 1) -> Iterator[CppLine]:
        indent = INDENT * depth
        for statement in body:
            for variable in self.before[statement]:
                text = f"{variable.declaration()}{' = 0' * variable.zeroed};"
                yield CppLine(indent + self.spelled(text), statement.line)
            text = self._sentence(statement)
            while statement.items and "\n" in text:
                first, _, text = text.partition("\n")
                yield from wrapped(indent, first, None, statement.line)
            if statement.body is not None:
                yield from self._compound(statement, text, depth)
            elif text or statement.comment is not None:
                yield from wrapped(indent, text, statement.comment, statement.line)

    def _compound(self, statement: CppStatement, head: str, depth: int) -> Iterator[CppLine]:
        indent = INDENT * depth
        if head.startswith("#"):
            pragma, head = head.split("\n")
            yield CppLine(indent + pragma, statement.line)
        yield from wrapped(indent, f"{head} {{", statement.comment, statement.line)
        yield from self.lines(statement.body or [], depth + 1)
        match statement.otherwise:
            case [CppStatement(body=list()) as only] if (
                only.text.startswith("if ") and not self.before[only]
            ):
                yield from self._compound(only, f"}} else {self.spelled(only.text)}", depth)
                return
            case rest if inner := list(self.lines(rest, depth + 1)):
                yield CppLine(f"{indent}}} else {{")
                yield from inner
        yield CppLine(f"{indent}}}")


def _break(text: str, room: int) -> int | None:
    """Where to end a line that is too long: at the loosest operator that leaves it fairly full."""
    masked = STRING.sub(lambda found: "x" * len(found[0]), text[: room + 40])[:room]
    choices = []
    for found in re.finditer(r"(,|;| =| \?| :| \|\|| &&| [-+]| [*/<>|&^]) ", masked):
        head = masked[: found.end()]
        depth = sum(map(head.count, "([{")) - sum(map(head.count, ")]}"))
        ranks = enumerate((",;", "?:", "&&||", "+-", "="))
        rank = next((i for i, symbols in ranks if found[1].strip() in symbols), 5)
        if found.end() > room // 3 and '"' not in head:
            choices.append((-depth, -rank, found.end()))
    return max(choices)[2] if choices else None


def wrapped(
    indent: str, text: str, comment: str | None = None, line: int | None = None, hanging: int = 8
) -> Iterator[CppLine]:
    more = indent + " " * hanging * (not text.endswith("];") or "; " not in text)
    while len(indent + text) > WIDTH and (cut := _break(text, WIDTH - len(indent))):
        yield CppLine(indent + text[:cut].rstrip(), line, broken=True)
        indent, text = more, text[cut:]
    yield CppLine((indent + "  ".join(filter(None, [text, comment]))).rstrip(), line)
