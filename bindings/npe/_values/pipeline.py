"""The steps between a trace, a program and a run."""

from .. import _core
from .._core import FrozenProgram, Run
from .._support.errors import InputError
from .._support.types import Model, PathLike, Progress
from .change import Change, checked


def _check(program: object) -> None:
    if not isinstance(program, FrozenProgram):
        raise InputError(
            f"expected a FrozenProgram, not a {type(program).__name__}; it comes from "
            "npe.load(path), npe.reconstruct(trace), Program.freeze() or Run.program"
        )


def apply(program: FrozenProgram, *changes: Change) -> FrozenProgram:
    """The program with the changes, in their order. Its `baseline` is the one before any change."""
    _check(program)
    for change in changes:
        program = _core.apply(program, checked(change))
    return program


def simulate(
    program: FrozenProgram,
    device: PathLike | None = None,
    *,
    model: Model = "fast",
    keep_details: bool = True,
    jobs: int | None = None,
    on_progress: Progress | None = None,
) -> Run:
    """A program remembers its runs, so asking again costs nothing.

    device: another one to run on, as with `Change(to_device=device)`.
    keep_details: the time of each step and transfer, at about 100 bytes each. Without them,
        listing the transfers or writing a timeline simulates again.
    jobs: threads, for a program of several chips; by default one per core.
    """
    _check(program)
    if device is not None:
        program = apply(program, Change(to_device=device))
    return _core.simulate(
        program, {"model": model, "keep_details": keep_details}, (jobs, on_progress)
    )
