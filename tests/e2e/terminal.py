"""Drives a command through a pseudo-terminal, as a person would."""

import fcntl
import os
import pty
import select
import struct
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tests.e2e.harness import PATIENCE_SECONDS, Argument, Headrace, wait_until

PROMPT = "headrace> "
UP, CONTROL_C, CONTROL_D = "\x1b[A", "\x03", "\x04"


class Terminal:
    def __init__(self, headrace: Headrace, *arguments: Argument, **options: Any) -> None:
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 400, 0, 0))
        state = {"XDG_STATE_HOME": str(headrace.folder / ".state"), "TERM": "xterm", "LC_ALL": "C"}
        self.process = headrace.start(
            *arguments,
            env={**state, **options.pop("env", {})},
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
            preexec_fn=lambda: os.login_tty(os.dup(0)),
        )
        os.close(theirs)
        self._unread = b""

    def press(self, keys: str) -> None:
        os.write(self._fd, keys.encode())

    def read_until(self, text: str) -> str:
        """What appears before `text` next does."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while text.encode() not in self._unread:
            ready, _, _ = select.select([self._fd], [], [], max(0, deadline - time.monotonic()))
            assert ready, f"no {text!r} in {self._unread!r}"
            self._unread += os.read(self._fd, 65536)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode().replace("\r", "")

    def enter(self, keys: str, prompt: str = PROMPT) -> str:
        """The answer to a line, without the line's own echo."""
        # The prompt comes a moment before the editor takes the echo over from the terminal.
        wait_until(lambda: not termios.tcgetattr(self._fd)[3] & termios.ECHO, "keys are read")
        self.press(keys + "\r")
        self.read_until("\n")
        return self.read_until(prompt).strip()

    def close(self) -> None:
        os.close(self._fd)


@contextmanager
def terminal(headrace: Headrace, *arguments: Argument, **options: Any) -> Iterator[Terminal]:
    opened = Terminal(headrace, *arguments, **options)
    try:
        yield opened
    finally:
        opened.close()
