"""One C++ function for all the calls of a device function that differ only in their constants."""

from collections.abc import Hashable, Iterator
from typing import Any

from gemm._engine.cuda_cpp.variables import signature
from gemm._engine.errors import Refused, TraceError, Unsupported
from gemm._engine.frontend.datatypes import Composite, Number, Type, map_numbers
from gemm._engine.frontend.inference import Specialization, TypedOp


def typed_ops(function: Specialization) -> Iterator[TypedOp]:
    return (typed for index in sorted(function.blocks) for typed in function.blocks[index].ops)


def _is_sound(function: Specialization) -> bool:
    meanings = [typed.meaning for typed in typed_ops(function)]
    callees = {meaning for meaning in meanings if isinstance(meaning, Specialization)}
    return not any(isinstance(one, Exception) for one in meanings) and all(map(_is_sound, callees))


def _agree(special: Any, general: Any) -> bool:
    """Whether all that the first does has the same types in the second."""
    if not isinstance(special, Specialization) or not isinstance(general, Specialization):
        return len({signature(getattr(one, "type", None)) for one in (special, general)}) == 1
    return special is general or (
        signature(special.result) == signature(general.result)
        and special.blocks.keys() <= general.blocks.keys()
        and all(
            len(block.ops) == len(general.blocks[index].ops)
            and all(
                _agree(a.meaning, b.meaning)
                for a, b in zip(block.ops, general.blocks[index].ops, strict=True)
            )
            for index, block in special.blocks.items()
        )
    )


def _constants(kind: Type) -> Hashable:
    if isinstance(kind, Composite):
        return tuple(map(_constants, kind.items))
    if isinstance(kind, Number) and kind.value is not None:
        return repr(kind.value), kind.prunes
    return None


def generalized(function: Specialization) -> tuple[Hashable, Specialization]:
    """The function without its constant arguments if it means the same, and what tells it apart."""
    plain = {
        name: map_numbers(kind, lambda number: Number(number.dtype, enum=number.enum))
        for name, kind in function.parameters.items()
    }
    if [*map(_constants, plain.values())] != [*map(_constants, function.parameters.values())]:
        try:
            general = function.inference.retype(function, plain)
        except (Refused, Unsupported, TraceError):
            general = function
        if _is_sound(general) and _agree(function, general):
            function = general
    kinds = function.parameters.values()
    key = function.function, function.fastmath, *map(signature, kinds), *map(_constants, kinds)
    return key, function
