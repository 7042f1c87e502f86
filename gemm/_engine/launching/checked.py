"""A plain launch on the engine: it refuses what a GPU refuses, and warns of faults."""

import enum
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gemm._engine.checks.bounds import BoundsCheck
from gemm._engine.checks.changed_globals import changed_globals
from gemm._engine.checks.second_run import run_checked
from gemm._engine.errors import KernelRaised, StepLimitError, TraceError
from gemm._engine.launching.footprints import Footprints
from gemm._engine.launching.state import KernelState
from gemm._engine.run.capacity import require_room_for_checks, within_capacity
from gemm._engine.run.engine import Engine, kernel_function
from gemm._engine.run.events import BadIndex, Observer
from gemm._engine.run.lanes import Launch
from gemm._engine.run.program_cache import ProgramCache
from gemm._engine.tracer.tracing import prepare
from gemm._host.launch import QueuedLaunch
from gemm._numba import errors
from gemm._numba.adapter import without_hint
from gemm._numba.inspection import note_signature
from gemm._numba.simulator import Request

OTHER_WAY = (
    "With GEMM_LAUNCHES=numba in the environment, Numba's own simulator tries it instead, "
    "slowly and with no checks."
)
ENDS_THREAD = (
    "{}\nA GPU ends that thread there and says nothing, and so the result may be incomplete. "
    "With @cuda.jit(debug=True, opt=False) the launch raises."
)


class BadAccess(Exception):
    """Carries an error out of the evaluator, which takes an IndexError for a bug of its own."""


class StopAtBadAccess(Observer):
    """Going on might never end: a search would read zeros for ever."""

    def bad_index(self, fault: BadIndex) -> None:
        check = BoundsCheck(self.batch.launch)
        check.start(self.batch)
        check.bad_index(fault)
        kind = errors.driver_error if fault.axis is None else IndexError
        raise BadAccess(kind(check.findings()[0].message))


class EndRaisingThreads(Observer):
    """Unless the kernel has `debug=True`, an exception only ends the thread that raised it."""

    def __init__(self) -> None:
        self.first: dict[Any, KernelRaised] = {}  # for each line

    def absorbs(self, error: KernelRaised) -> bool:
        if error.kind is ZeroDivisionError:  # only some of the running threads may have divided
            return False
        self.first.setdefault(error.place, error)
        return True


class CheckedLaunch:
    def __init__(self, request: Request) -> None:
        self._request, self._function = request, kernel_function(request.kernel)
        self._state = KernelState.of(request.kernel)

    def run(self) -> None:
        """Unless it finishes, the arguments stay as they were."""
        request, name = self._request, self._function.name
        try:
            with within_capacity(name), self._state.cache() as cache:
                queued = QueuedLaunch(name, request.stream, request.args, without_hint)
                engine, launch = self._compile(queued.args, cache)
                request.note()
                faults = self._run(engine, launch, queued)
        except BadAccess as bad:
            raise bad.args[0] from None
        except KernelRaised as error:
            raise error.kind(str(error)) from None
        except StepLimitError:
            raise
        except TraceError as error:
            error.args = (f"{error}\n{OTHER_WAY}",)
            raise
        for key, message in faults:
            self._state.warn_once(message, key)

    def _compile(self, args: Sequence[Any], cache: ProgramCache) -> tuple[Engine, Launch]:
        known = len(cache.programs)
        try:
            engine, launch = self._prepare(args, cache)
        except Exception:
            cache.programs.clear()  # the user may mend a global, and try again
            raise
        if len(cache.programs) > known:
            note_signature(self._request.kernel, args)
        for message in list(changed_globals(engine.program, launched=True)):
            self._state.warn_once(message)
        return engine, launch

    def _prepare(self, args: Sequence[Any], cache: ProgramCache) -> tuple[Engine, Launch]:
        request = self._request
        sizes = request.grid, request.block, request.shared_bytes
        try:
            engine, launch, refusals = prepare(self._function, *sizes, args, None, False, cache)
        except TypeError as error:
            if any(callable(arg) or isinstance(arg, enum.Enum | np.dtype) for arg in args):
                raise TraceError(str(error)) from None  # the compiler takes these
            raise errors.argument_error(f"{self._function.name}: {error}") from None
        for kind, make in ("compile-error", errors.typing_error), ("", errors.driver_error):
            if messages := [one.message for one in refusals if one.kind.startswith(kind)]:
                raise make("\n\n".join(messages))
        return engine, launch

    def _run(self, engine: Engine, launch: Launch, queued: QueuedLaunch) -> list[tuple[Any, str]]:
        """Each fault's message, and what tells it from others: a message changes with the sizes."""
        if sys.platform == "emscripten":  # elsewhere, memory that is never touched costs nothing
            require_room_for_checks(engine.program.written)
        observers: list[Observer] = [StopAtBadAccess()]
        ended, footprints = EndRaisingThreads(), Footprints()
        absorbing = [] if self._function.options.debug else [ended]
        if queued.needs_accesses:
            observers.append(footprints)
        with engine.arguments.restored_on_failure():
            _, found = run_checked(engine, launch, math.inf, observers, absorbing)
        # With debug=True, Numba waits to see whether the kernel has raised.
        queued.finish(footprints.accesses(engine.arguments), wait=self._function.options.debug)
        faults = [(place, ENDS_THREAD.format(error)) for place, error in ended.first.items()]
        return faults + [((one.kind, one.lines, one.array), one.message) for one in found]
