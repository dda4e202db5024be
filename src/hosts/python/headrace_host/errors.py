"""Exceptions as the engine's errors: the message, the user's frames, and the place."""

from __future__ import annotations

import os
from itertools import islice
from types import TracebackType
from typing import Any

from headrace import Retry

OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
OWN_PACKAGES = tuple(os.path.join(OWN_FOLDER, name, "") for name in ("headrace", "headrace_host"))
# The engine cuts it far shorter, once it has hidden the secrets.
LONGEST_MESSAGE = 65536
MOST_FRAMES = 40


class Refusal(Exception):  # noqa: N818
    """A message of ours, which is shown as it is."""

    def __init__(self, message: str, hint: str = "", place: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.hint = hint
        self.place = place


def shown_path(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def place_of(path: str, line: int | None, column: int | None = 0) -> dict[str, Any]:
    return {"path": shown_path(path), "line": line or 0, "column": column or 0}


def describe(error: BaseException, user_roots: tuple[str, ...]) -> dict[str, Any]:
    """`user_roots` are how the paths of the user's own files begin."""
    frames = user_frames(error)
    own = [frame for frame in frames if is_users(frame.tb_frame.f_code.co_filename, user_roots)]
    description: dict[str, Any] = {
        "message": summary(error),
        "stack": "\n".join(stack_lines(error, set())),
        "retry": isinstance(error, Retry),
    }
    if own:
        description["place"] = place_of(own[-1].tb_frame.f_code.co_filename, *position(own[-1]))
    if isinstance(error, Refusal):
        description.update(hint=error.hint, stack="")
        description.update({"place": error.place} if error.place else {})
    elif isinstance(error, SyntaxError) and error.filename:
        description["message"] = f"{type(error).__name__}: {error.msg}"
        description["place"] = place_of(error.filename, error.lineno, error.offset)
    elif isinstance(error, ModuleNotFoundError):
        description["hint"] = missing_module_hint(error.name or "")
    return description


def missing_module_hint(name: str) -> str:
    return (
        f"list the package that has `{name.partition('.')[0]}` in a requirements.txt beside the "
        "code, or put its wheel there too if there is no network"
    )


def is_users(path: str, user_roots: tuple[str, ...]) -> bool:
    return (
        path.startswith(user_roots) and "/site-packages/" not in path and "/lib/python" not in path
    )


def summary(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = "(it cannot be shown)"
    if not isinstance(error, Refusal):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return text[:LONGEST_MESSAGE].encode(errors="backslashreplace").decode()


def user_frames(error: BaseException) -> list[TracebackType]:
    frames = []
    frame = error.__traceback__
    while frame is not None:
        if not frame.tb_frame.f_code.co_filename.startswith((*OWN_PACKAGES, "<frozen importlib")):
            frames.append(frame)
        frame = frame.tb_next
    return frames


def position(frame: TracebackType) -> tuple[int, int]:
    positions: Any = getattr(frame.tb_frame.f_code, "co_positions", list)()
    _, _, column, _ = next(islice(positions, frame.tb_lasti // 2, None), (None,) * 4)
    return frame.tb_lineno, 0 if column is None else column + 1


def stack_lines(error: BaseException, seen: set[int]) -> list[str]:
    import linecache

    seen.add(id(error))
    lines = []
    for frame in user_frames(error)[-MOST_FRAMES:]:
        code = frame.tb_frame.f_code
        path = shown_path(code.co_filename)
        lines.append(f'  File "{path}", line {frame.tb_lineno}, in {code.co_name}')
        if source := linecache.getline(code.co_filename, frame.tb_lineno).strip():
            lines.append(f"    {source}")
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause is not None and id(cause) not in seen and len(seen) < MOST_FRAMES:
        lines += [f"  caused by {summary(cause)}", *stack_lines(cause, seen)]
    return lines
