"""Print each operation of `frontend.ir`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from gemm._engine.cuda_cpp import functions, views
from gemm._engine.cuda_cpp.arithmetic import (
    address_of,
    assigned,
    binary,
    cast,
    choose,
    compare,
    exactly,
    negated,
    select,
    signed,
)
from gemm._engine.cuda_cpp.builder import Builder
from gemm._engine.cuda_cpp.code import (
    CHOICE,
    ZERO,
    CppExpr,
    Effect,
    call,
    fits,
    is_integer,
    literal,
    made,
    prefix,
    quoted,
    type_name,
    whole,
)
from gemm._engine.cuda_cpp.inline_ptx import PtxWriter
from gemm._engine.cuda_cpp.layout import CppStatement
from gemm._engine.cuda_cpp.ranges import ANY, narrowed
from gemm._engine.cuda_cpp.variables import TOKEN, ArrayItems, Variable, value_of
from gemm._engine.cuda_cpp.views import PointerView
from gemm._engine.errors import Unsupported
from gemm._engine.frontend.datatypes import Composite, Number, Type
from gemm._engine.frontend.inference import Specialization, TypedOp
from gemm._engine.frontend.ir import Expr, Opcode
from gemm._engine.frontend.promotion import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64
from gemm._engine.run.memory import Array
from gemm.hardware import MAX_BLOCK_THREADS, WARP

WRITES = Effect.WRITES
MOST = {
    "blockDim": (MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64),
    "gridDim": (2**31 - 1, 65535, 65535),
}
COUNTED_BY = {"threadIdx": "blockDim", "blockIdx": "gridDim"}
ATOMICS = {"and_": "And", "or_": "Or", "cas": "CAS", "nanmax": "Max", "nanmin": "Min"}
FORMATS = {INT32: "%d", UINT32: "%u", INT64: "%lld", UINT64: "%llu"}


def merged(pick: Callable[..., CppExpr], test: CppExpr, a: Any, b: Any) -> Any:
    """`a` if the test holds, else `b`, for values of any one type."""
    if isinstance(a, tuple):
        return tuple(merged(pick, test, *pair) for pair in zip(a, b, strict=True))
    if not isinstance(a, PointerView):
        return a if a is None or a == b else pick(test, a, b)
    x, y = a.flattened().pointer, b.flattened().pointer
    base = made(f"{test.at(CHOICE + 1)} ? {x.at(CHOICE + 1)} : {y}", None, test, x, y, level=CHOICE)
    shape, strides = merged(pick, test, (a.shape, a.strides), (b.shape, b.strides))
    return PointerView(base, a.dtype, shape, strides, holders=a.holders + b.holders)


def _register(name: str, axis: int) -> CppExpr:
    if name == "laneid":
        return call("lane_id", INT32).within(0, WARP - 1)
    index = name in COUNTED_BY
    most = MOST[COUNTED_BY.get(name, name)][axis] - index
    return CppExpr(f"{name}.{'xyz'[axis]}", UINT32, low=int(not index), high=most)


def _same_bits(x: CppExpr, source: np.dtype, target: np.dtype) -> CppExpr:
    if is_integer(source) and is_integer(target):
        return cast(x, target)
    names = {FLOAT32: "float", FLOAT64: "double", INT32: "int", UINT32: "uint", INT64: "longlong"}
    if source != target and source in names and target in names:
        return call(f"__{names[source]}_as_{names[target]}", target, assigned(x, source))
    return call(f"bit_cast<{type_name(target)}>", target, exactly(x, source))


def _atomic(name: str, address: CppExpr, values: Sequence[CppExpr], dtype: np.dtype) -> CppExpr:
    if (dtype.kind == "f" and name[-3:] in ("max", "min")) or (
        name in ("inc", "dec") and dtype == UINT64
    ):
        return call(f"atomic_{name}", dtype, address, exactly(values[0], dtype), effect=WRITES)
    if name == "sub" and dtype not in (INT32, UINT32):
        name, values = "add", [signed("-", values[0], dtype, wraps=True)]
    kind = UINT64 if dtype == INT64 and name in ("add", "exch", "cas") else dtype
    if kind != dtype:
        address = prefix("(unsigned long long*)", address, None)
    name, given = ATOMICS.get(name, name.title()), (assigned(value, kind) for value in values)
    return cast(call(f"atomic{name}", kind, address, *given, effect=WRITES), dtype)


def _formatted(kind: Type, value: Any) -> tuple[str, list[CppExpr]]:
    """A part of printf's format, and its arguments."""
    if isinstance(kind, Composite):
        parts = [*map(_formatted, kind.items, value)]
        text = ", ".join(text for text, _ in parts) + "," * (len(parts) == 1)
        return f"({text})", [code for _, given in parts for code in given]
    if not isinstance(kind, Number):
        return str(getattr(kind, "value", "")).replace("%", "%%"), []
    if kind.dtype == BOOL:
        return "%s", [made(f'{value.at(CHOICE + 1)} ? "True" : "False"', None, value)]
    if is_integer(kind.dtype):
        return FORMATS.get(value.dtype, "%d"), [value]
    return "%f", [assigned(value, FLOAT64)]


class OperationPrinter:
    """`results(op, type)` gives the variables into which a call should put a tuple."""

    def __init__(self, out: Builder, function: Specialization, results: Callable[..., Any]) -> None:
        self._out, self._function, self._results = out, function, results
        self.declared: dict[Array, PointerView] = {}

    def value(
        self, expr: Expr, operands: Sequence[Any], typed: TypedOp | None = None, wraps: bool = False
    ) -> Any:
        """That of an instruction. Whatever must be a statement of its own is emitted."""
        self._operands, self._typed, self._wraps = operands, typed, wraps
        self._done: dict[Expr, Any] = {}
        return self._value(expr)

    @property
    def _key(self) -> str:
        return str(self._typed and self._typed.key)

    def _value(self, node: Expr) -> Any:
        if node not in self._done:
            value = self._narrow_function(node) or self._operation(node)
            if isinstance(value, CppExpr):
                self._out.effect = max(self._out.effect, value.effect)
                value = narrowed(value, self._out.facts)
            self._done[node] = value
        return self._done[node]

    def _narrow_function(self, node: Expr) -> CppExpr | None:
        """The engine works `sinf` out in float64, so as to round it alike on every CPU."""
        if node.opcode is not Opcode.CAST or node.dtype.kind != "f":
            return None
        if (inner := node.args[0]).opcode is not Opcode.CALL or inner.dtype != FLOAT64:
            return None
        given = (arg.args[0] if arg.opcode is Opcode.CAST else arg for arg in inner.args)
        args = [cast(self._value(arg), node.dtype) for arg in given]
        name, fast = inner.detail.__name__, self._function.fastmath
        return functions.applied(name, node.dtype, args, node.dtype, fast)

    def _operation(self, node: Expr) -> Any:
        if node.opcode is Opcode.CHECK and not node.detail[1]:
            return None  # only the engine looks for this
        args, dtype, detail = [*map(self._value, node.args)], node.dtype, node.detail
        match node.opcode:
            case Opcode.OPERAND:
                return self._operands[detail]
            case Opcode.CONSTANT:
                return None if detail is None else literal(detail)
            case Opcode.REGISTER:
                return _register(*detail)
            case Opcode.CAST:
                return cast(args[0], dtype)
            case Opcode.BITCAST:
                return _same_bits(args[0], node.args[0].dtype, dtype)
            case Opcode.CALL if dtype is None:
                return self._two_parts(detail.__name__, args[0])
            case Opcode.CALL:
                given, fast = node.args[0].dtype, self._function.fastmath
                return functions.applied(detail.__name__, dtype, args, given, fast, self._wraps)
            case Opcode.SELECT:
                return select(*args)
            case Opcode.TUPLE:
                return tuple(args)
            case Opcode.ITEM:
                return args[0][detail]
            case Opcode.PICK:
                return self._pick(*args)
            case Opcode.THEN:
                return args[-1]
            case Opcode.CHECK:
                self._out.emit(f"assert({negated(args[0])});", WRITES)
            case Opcode.RAISE:
                self._raise(detail[0])
            case Opcode.PRINT:
                parts = [*map(_formatted, detail, args)]
                text = CppExpr(quoted(" ".join(text for text, _ in parts) + "\n"))
                self._do("printf", text, *(code for _, given in parts for code in given))
            case Opcode.INTRINSIC:
                return self._intrinsic(detail, args)
            case Opcode.ARRAY:
                self.declared[detail] = self.declared.get(detail) or self._declare(detail)
                return self.declared[detail]
            case _ if args and isinstance(args[0], PointerView):
                return self._of_array(node, *args)
            case _:
                return self._among_threads(node, args)
        return None

    def _do(self, name: str, *args: CppExpr) -> None:
        self._out.emit(f"{call(name, None, *args)};", WRITES)

    def _raise(self, what: str) -> None:
        if any(one.options.debug for one in [self._function.function, *self._function.callers]):
            self._do("assert", CppExpr(f"!{quoted(f'the thread {what}')}"))
        else:
            self._do("end_thread")

    def _two_parts(self, name: str, x: CppExpr) -> tuple[CppExpr, CppExpr]:
        part = ("integral", x.dtype) if name == "modf" else ("exponent", INT32)
        second = self._out.scratch(*part)
        first = call(name + "f" * (x.dtype == FLOAT32), x.dtype, x, address_of(second.read()))
        return self._out.simple("fraction", replace(first, effect=WRITES)), second.read()

    def _pick(self, items: tuple[Any, ...], place: CppExpr) -> Any:
        place = views.wrapped(place, whole(len(items)))
        if not isinstance(items[0], CppExpr):
            place = self._out.simple("which", place)
            tests = [(compare("==", place, whole(i)), item) for i, item in enumerate(items)]
            return reduce(
                lambda rest, one: merged(choose, one[0], one[1], rest), tests[-2::-1], items[-1]
            )
        low, high = min(item.low for item in items), max(item.high for item in items)
        variable = self.as_array("items", items)
        return made(f"{variable.token}[{place}]", variable.dtype, place).within(low, high)

    def as_array(self, name: str, items: tuple[CppExpr, ...]) -> Variable:
        """A tuple of numbers, in a form that can be indexed."""
        if isinstance(items, ArrayItems):
            return items.variable
        wide = (t for t in (INT32, INT64, UINT64) if all(fits(x.low, x.high, t) for x in items))
        dtype = next(wide) if is_integer(items[0].dtype) else items[0].dtype
        self._out.set(variable := self._out.scratch(name, dtype, len(items)), items)
        return variable

    def _declare(self, array: Array) -> PointerView:
        out, shape = self._out, tuple(map(whole, array.shape))
        if array.space == "constant":
            base = out.unit.constant_array(array)
            return PointerView(base, array.dtype, shape, views.packed_strides(shape))
        given = self._operands[0] if isinstance(self._operands[0], tuple) else [self._operands[0]]
        pairs = zip(given, shape, strict=True)  # TILE rather than 16
        shape = tuple(number if TOKEN.search(named.text) else named for named, number in pairs)
        sizes, name = "".join(f"[{size}]" for size in shape), array.name
        name = "scratch" if name.startswith("array of line") else name
        words = ["__shared__"] if array.space == "shared" else []
        if getattr(array.buffer, "dynamic", False):
            words, sizes = ["extern", "__shared__", "__align__(16)"], "[]"
            name = out.unit.name((name, array.dtype), name)  # all its declarations must agree
            there_are = call("dynamic_shared_bytes", UINT32).within(0, 2**20)
            shape = (binary("/", there_are, whole(array.dtype.itemsize)),)
        elif array.alignment > array.dtype.itemsize:
            words.append(f"__align__({array.alignment})")
        variable = Variable(name, array.dtype, name, extents=[])
        out.unit.register(variable)
        text = " ".join([*words, type_name(array.dtype), f"{variable.token}{sizes};"])
        out.outermost.append(CppStatement(text, out.line, declares=variable))
        strides, nested = views.packed_strides(shape), len(shape) > 1
        return PointerView(CppExpr(variable.token), array.dtype, shape, strides, ZERO, nested)

    def _of_array(self, node: Expr, view: PointerView, *args: Any) -> Any:
        hint = self._key.removeprefix("cuda.") if self._key[:7] in ("cuda.ld", "cuda.st") else ""
        match node.opcode:
            case Opcode.OFFSET:
                return ZERO  # from where this view starts
            case Opcode.SHAPE:
                return view.shape
            case Opcode.STRIDES:
                return view.strides
            case Opcode.ADDRESS:
                return prefix("(unsigned long long)", view.pointer, UINT64)
            case Opcode.SUBVIEW:
                return view.part(args[0])
            case Opcode.VIEW:
                seen = view.as_type(node.dtype)
                offset = views.plus(seen.offset, args[0])
                return replace(seen, offset=offset, shape=args[1], strides=args[2])
        element = view.element(args[0])
        if node.opcode is Opcode.LOAD:
            element = call(f"__{hint}", view.dtype, address_of(element)) if hint else element
            return replace(element, effect=max(element.effect, Effect.READS))
        view.mark_written()
        if node.opcode is Opcode.ATOMIC:
            return _atomic(node.detail, address_of(element), args[1:], view.dtype)
        if hint:
            self._do(f"__{hint}", address_of(element), exactly(args[1], view.dtype))
        else:
            self._out.emit(element.text, WRITES, value=args[1].uncast or args[1])
        return None

    def _among_threads(self, node: Expr, args: list[CppExpr]) -> Any:
        name = str(node.detail).replace("cuda.", "__").replace("__eq_", "__uni_")
        match node.opcode:
            case Opcode.FENCE:
                return self._do(self._key.replace("cuda.", "__"))
            case Opcode.ACTIVE_MASK:
                return call("__activemask", UINT32, effect=Effect.READS)
            case Opcode.BARRIER if args:
                return call(name, INT32, *args, effect=WRITES).within(0, MAX_BLOCK_THREADS)
            case Opcode.BARRIER:
                return self._do(name.replace("__cg.", "cooperative_groups::"))
            case Opcode.SYNCWARP if args[0].value == 2**WARP - 1:
                return self._do(name)
            case Opcode.NOTIFY:
                raise Unsupported("this has no form in C++")
        members = assigned(args[0], UINT32)
        if node.opcode is Opcode.SYNCWARP:
            return self._do(name, members)
        if node.opcode is Opcode.VOTE:
            vote = call(name, UINT32, members, cast(args[1], BOOL), effect=Effect.READS)
            return replace(vote, dtype=INT32, high=1) if node.dtype == BOOL else cast(vote, INT32)
        dtype = node.args[1].dtype
        value = exactly(args[1], INT32 if is_integer(dtype) and dtype.itemsize < 4 else dtype)
        if node.opcode is Opcode.SHUFFLE:
            return call(name, dtype, members, value, assigned(args[2], INT32), effect=Effect.READS)
        if "any" in name:
            return cast(call(name, UINT32, members, value, effect=Effect.READS), INT32)
        alike = self._out.scratch("alike", INT32).read()
        peers = call(name, UINT32, members, value, address_of(alike), effect=WRITES)
        return self._out.simple("peers", cast(peers, INT32)), alike.within(0, 1)

    def _intrinsic(self, intrinsic: Any, args: list[Any]) -> Any:
        typed: Any = self._typed
        types = [operand.type for operand in typed.operands]
        try:
            writer = PtxWriter(intrinsic, args, types, typed.meaning.writes)
        except (AttributeError, NotImplementedError):
            raise Unsupported(f"the intrinsic {intrinsic.name} has no form in C++") from None
        unit = self._out.unit
        name = unit.name(intrinsic.name, intrinsic.name)
        unit.intrinsics[writer.definition(name)] = name
        constants, given = writer.arguments()
        if not isinstance(intrinsic.returns, tuple):
            result = intrinsic.returns and np.dtype(intrinsic.returns)
            if result is None:
                return self._do(name + constants, *given)
            return call(name + constants, result, *given, effect=WRITES)
        held = self._results(typed, typed.meaning.type, given)
        held.include(*ANY)
        effect = WRITES if typed.meaning.writes else Effect.READS
        self._out.emit(f"{call(name + constants, None, *given, held.read())};", effect)
        return value_of(held)
