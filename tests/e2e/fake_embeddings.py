"""An OpenAI-style embeddings endpoint on loopback, which refuses any request that is not exact."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

KEY = "CANARY1-made-up"
MODEL = "tiny"
REFUSED_TEXT = "far too long"
ENVIRONMENT = {"EMBEDDER": KEY, "no_proxy": "127.0.0.1"}


class Reply(NamedTuple):
    """A status of 0 closes the connection with no answer."""

    status: int
    body: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    delay: float = 0


def vector_of(text: str, dimensions: int = 3) -> list[float]:
    return [float(len(text)), ord(text[0]) / 4, -0.5][:dimensions]


class Endpoint(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1/embeddings"
        # Given, in order, before any true answer.
        self.script: list[Reply] = []
        self.inputs: list[list[str]] = []
        self.times: list[float] = []

    def answer(self, path: str, headers: Any, request: dict[str, Any]) -> Reply:
        self.inputs.append(texts := request["input"])
        self.times.append(time.monotonic())
        if self.script:
            return self.script.pop(0)
        # Its errors repeat the credentials, as a careless server's would.
        login = headers["Authorization"]
        if login != f"Bearer {KEY}":
            return Reply(401, f"{login} may not use {path}")
        if path != "/v1/embeddings" or headers["Content-Type"] != "application/json":
            return Reply(404)
        known = {"model", "input", "encoding_format", "dimensions"}
        if request["model"] != MODEL or request["encoding_format"] != "float" or {*request} - known:
            return Reply(400, "no such model")
        if not texts or "" in texts or REFUSED_TEXT in texts:
            return Reply(400, f"an input of {login} is over the limit")
        dimensions = request.get("dimensions", 3)
        data = [{"index": i, "embedding": vector_of(t, dimensions)} for i, t in enumerate(texts)]
        return Reply(200, json.dumps({"data": data[::-1]}, indent=1))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Endpoint

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.answer(self.path, self.headers, request)
        time.sleep(reply.delay)
        if reply.status == 0:
            self.close_connection = True
            return
        body = reply.body.encode()
        self.send_response(reply.status)
        for name, value in (*reply.headers, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        """Keeps the tests' output clean."""


@contextmanager
def serving() -> Iterator[Endpoint]:
    with Endpoint() as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()
