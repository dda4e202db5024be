"""What the C++ side calls: to load the code, to do a job, and to describe an exception."""

from __future__ import annotations

import atexit
import faulthandler
import gc
import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from headrace import Context, Origin

from headrace_host import _native, errors, frames, stages, values
from headrace_host.column_types import ColumnTypes
from headrace_host.entry import Entry
from headrace_host.loading import UserCode

FORMS = {
    "text": "each record as text",
    "bytes": "each record as bytes",
    "dict": "each record as a dict",
    "pyarrow": "rows as a pyarrow Table",
    "batch": "rows as a pyarrow RecordBatch",
    "polars": "rows as a Polars DataFrame",
    "lazy": "rows as a Polars LazyFrame",
    "pandas": "rows as a pandas DataFrame",
}


class HostContext(Context):
    @property
    def origin(self) -> Origin | None:
        found = _native.origin()
        return Origin(*found) if found else None


class Runtime:
    def __init__(self) -> None:
        self.context: Context = Context()
        self.record_function: Callable[..., Any] | None = None
        self._job: Callable[[stages.Request], None] | None = None
        self.column_types = ColumnTypes()
        self._roots: tuple[str, ...] = ()
        self._owners: list[object] = []

    def load(self, settings: dict[str, Any]) -> dict[str, Any]:
        stage = settings["stage"]
        if stage == "install":
            from headrace_host import packages

            return {"packages": packages.prepare(settings)}

        self.context = HostContext(settings["properties"], settings["secrets"])
        code = UserCode(settings)
        self._roots = code.roots
        # Importing a large library makes many objects and no garbage.
        gc.disable()
        name, found = code.find(settings["function"], stage)
        entry = Entry(found, stage, self.context)
        self._owners = [code.module, entry.instance]
        loaded: dict[str, Any] = {"name": name, "description": [], "cleans_up": True}
        if stage == "transform":
            loaded.update(self._prepare_step(entry))
        else:
            self._prepare_stage(entry, settings)
        if "fields" in settings:
            loaded["shared"] = {"fields": settings["fields"]}
        else:
            form = loaded.get("form") if settings.get("fast_path") else None
            if form in ("text", "bytes") or loaded.get("takes_inputs"):
                form = None
            fields = analyse(code, entry, form, loaded["description"])
            loaded.update(shared={"fields": fields}, version=code.version())
        gc.freeze()
        gc.enable()
        return loaded

    def _prepare_step(self, entry: Entry) -> dict[str, Any]:
        entry.check_parameters("record, context", least=1)
        form, takes_inputs = entry.form()
        takes_rows = form in frames.LIBRARIES
        if takes_rows:
            self._job = stages.Transform(entry, self.context, form, takes_inputs)
        self.record_function = entry.call
        return {
            "form": form,
            "takes_rows": takes_rows,
            "takes_inputs": takes_inputs,
            "blurs_types": form in ("polars", "lazy"),
            "wants_origins": not takes_rows and entry.takes_context,
            "description": [f"takes {FORMS[form]}"],
        }

    def _prepare_stage(self, entry: Entry, settings: dict[str, Any]) -> None:
        if settings["stage"] == "ingest":
            from headrace_host.ingest import Ingest

            entry.check_parameters("cursor, context", least=0)
            self._job = Ingest(entry, self.context, settings)
        elif settings["stage"] == "parse":
            entry.check_parameters("file, context", least=1)
            self._job = partial(stages.parse, entry, self.context)
        else:
            entry.check_parameters("commit, context", least=0)
            self._job = partial(stages.after, entry, self.context)

    def work(self, request: stages.Request) -> None:
        try:
            if request["do"] == "quit":
                self._clean_up()
            elif self._job is not None:
                self._job(request)
        finally:
            sys.stdout.flush()

    def take_new_types(self) -> str | None:
        return self.column_types.take_new()

    def describe(self, error: BaseException) -> dict[str, Any]:
        return errors.describe(error, self._roots)

    def _clean_up(self) -> None:
        """What users rely on of an ordinary exit, without the time to take Python apart."""
        atexit._run_exitfuncs()
        for owner in self._owners:
            for value in list(getattr(owner, "__dict__", {}).values()):
                if isinstance(value, io.IOBase) and value not in (sys.stdout, sys.stderr):
                    value.close()


def analyse(
    code: UserCode, entry: Entry, form: str | None, description: list[str]
) -> list[str] | None:
    """Checks the function's imports, and with a `form` gives the fields of its fast path."""
    from headrace_host import analysis

    path = entry.function.__code__.co_filename
    definition = analysis.definition_of(entry.function, code.source_of(path))
    if definition is not None:
        analysis.check_imports(definition, path)
    if form is None:
        return None
    if definition is None or entry.is_wrapped:
        description.append("no fast path: the function is wrapped, or is not a plain `def`")
        return None
    try:
        fields = find_fields(definition, entry, form)
    except analysis.UnprovedError as use:
        description.append(f"no fast path: line {use.line} may use any field")
        return None
    description.append(f"fast path: touches at most {', '.join(fields) or 'no field'}")
    return fields


def find_fields(definition: Any, entry: Entry, form: str) -> list[str]:
    from headrace_host import analysis, columns, fields

    if form == "dict":
        return fields.touched_fields(definition, entry.parameters[0])
    # A class can keep the context, and the whole frame is among its inputs.
    if entry.instance is not None:
        raise analysis.UnprovedError(definition)
    return columns.named_columns(definition, entry.parameters, entry.function.__globals__)


def serve() -> NoReturn:
    # A crash then shows the Python frames in the log.
    faulthandler.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    runtime = Runtime()
    _native.serve(
        runtime, runtime.column_types.plain, values.plain_key, values.plain_output, errors.Refusal
    )
