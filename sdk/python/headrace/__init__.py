"""The types that Headrace gives to your code, and a way to run a pipeline from Python."""

from typing import TYPE_CHECKING, Any

from headrace.context import Commit, Context, Counts, File, Origin, Page, Retry

if TYPE_CHECKING:
    from headrace.pipelines import DeadLetter, HeadraceError, Outcome, run, try_run

__all__ = [
    "Commit",
    "Context",
    "Counts",
    "DeadLetter",
    "File",
    "HeadraceError",
    "Origin",
    "Outcome",
    "Page",
    "Retry",
    "run",
    "try_run",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Every host imports this package, and none runs a pipeline.
        if name not in __all__:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
        from headrace import pipelines

        return getattr(pipelines, name)
