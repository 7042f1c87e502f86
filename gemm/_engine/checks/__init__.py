"""The checks, one kind of finding to a file. Three look before the run; the rest watch it."""

from collections.abc import Container

from gemm._engine.checks.barriers import BarrierCheck
from gemm._engine.checks.base import Check
from gemm._engine.checks.bounds import BoundsCheck
from gemm._engine.checks.race_wording import Accessor
from gemm._engine.checks.races import RaceCheck
from gemm._engine.checks.uncalled import UncalledCheck
from gemm._engine.checks.undefined import UndefinedCheck
from gemm._engine.checks.uninitialized import UninitializedCheck
from gemm._engine.checks.wrapping import WrapCheck
from gemm._engine.frontend.program import Program
from gemm._engine.run.lanes import Launch


def running_checks(
    launch: Launch, program: Program, logged: Container[Accessor] = ()
) -> list[Check]:
    """Fresh checks for one launch, in the order in which their findings are listed."""
    barriers, races = BarrierCheck(launch), RaceCheck(launch, program, logged)
    return [
        UncalledCheck(launch, program),
        barriers,
        BoundsCheck(launch),
        WrapCheck(launch, program),
        races,
        UninitializedCheck(launch, races),
        UndefinedCheck(launch, program, barriers, races),
    ]
