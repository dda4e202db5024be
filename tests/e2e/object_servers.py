"""SeaweedFS for S3 and fake-gcs-server for GCS, on loopback, and clients to look inside."""

import http.client
import json
import os
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pyarrow import fs

from tests.e2e.harness import as_bytes, wait_until
from tools import toolchain

LOOPBACK = "127.0.0.1"
BUCKET = "lake"


@dataclass(frozen=True)
class Folder:
    """A prefix in a server's bucket."""

    scheme: str
    port: int
    client: fs.FileSystem
    root: str = BUCKET

    @property
    def env(self) -> dict[str, str]:
        name = "AWS_ENDPOINT_URL" if self.scheme == "s3" else "STORAGE_EMULATOR_HOST"
        return {name: f"http://{LOOPBACK}:{self.port}"}

    def fresh(self) -> Folder:
        return replace(self, root=f"{BUCKET}/{uuid.uuid4().hex}")

    def url(self, name: str) -> str:
        return f"{self.scheme}://{self.root}/{name}"

    def write(self, name: str, content: str | bytes) -> str:
        with self.client.open_output_stream(f"{self.root}/{name}", compression=None) as stream:
            stream.write(as_bytes(content))
        return self.url(name)

    def read(self, name: str) -> bytes:
        with self.client.open_input_stream(f"{self.root}/{name}", compression=None) as stream:
            return bytes(stream.read())

    def remove(self, name: str) -> None:
        self.client.delete_file(f"{self.root}/{name}")

    def names(self) -> list[str]:
        everything = fs.FileSelector(self.root, recursive=True, allow_not_found=True)
        files = [info for info in self.client.get_file_info(everything) if info.is_file]
        return sorted(info.path.removeprefix(f"{self.root}/") for info in files)

    def ids(self, prefix: str) -> list[Any]:
        """Of the records in the JSON Lines objects whose names start so, and are not hidden."""
        names = [name for name in self.names() if name.startswith(prefix) and "/." not in name]
        return [json.loads(line)["id"] for name in names for line in self.read(name).splitlines()]

    def copy_to(self, target: Path) -> Path:
        for name in self.names():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(self.read(name))
        return target


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind((LOOPBACK, 0))
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def running(command: Sequence[str | Path], folder: Path, port: int) -> Iterator[None]:
    log_path = folder / "server.log"
    with log_path.open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def is_listening() -> bool:
        assert server.poll() is None, log_path.read_text()
        time.sleep(0.05)
        with socket.socket() as client:
            return client.connect_ex((LOOPBACK, port)) == 0

    with server:
        try:
            wait_until(is_listening, "the server listens")
            yield
        finally:
            server.kill()


@contextmanager
def seaweedfs(folder: Path) -> Iterator[Folder]:
    key, secret = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    user = {"name": "tests", "credentials": [{"accessKey": key, "secretKey": secret}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [{**user, "actions": ["Admin"]}]}))
    services = ["s3", "master", "volume", "filer"]
    flags = [f"-{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    ports = free_ports(len(flags))
    command: list[str | Path] = [
        toolchain.environment("servers") / "bin/weed",
        *("-logtostderr", "server", "-s3", "-s3.config=s3.json", f"-dir={folder}"),
        *(f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", f"-s3.ip.bind={LOOPBACK}"),
        *(f"{flag}={port}" for flag, port in zip(flags, ports, strict=True)),
        *("-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0"),
    ]
    with running(command, folder, ports[0]):
        client = fs.S3FileSystem(
            access_key=key,
            secret_key=secret,
            region="us-east-1",
            endpoint_override=f"http://{LOOPBACK}:{ports[0]}",
            allow_bucket_creation=True,
        )
        client.create_dir(BUCKET)
        yield Folder("s3", ports[0], client)


@contextmanager
def fake_gcs_server(folder: Path) -> Iterator[Folder]:
    [port] = free_ports(1)
    address = f"{LOOPBACK}:{port}"
    (folder / "buckets" / BUCKET).mkdir(parents=True)
    command: list[str | Path] = [
        toolchain.fake_gcs_server(),
        *("-scheme=http", f"-host={LOOPBACK}", f"-port={port}", "-backend=memory"),
        *("-data=buckets", f"-public-host={address}", f"-external-url=http://{address}"),
    ]
    with running(command, folder, port):
        client = fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=address)
        yield Folder("gs", port, client)


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


type Answer = tuple[int, list[tuple[str, str]], bytes]
type Meddler = Callable[[Request, Callable[[], Answer]], Answer]


@contextmanager
def behind_proxy(folder: Folder, meddle: Meddler) -> Iterator[Folder]:
    """`meddle` gets each request, and a function that sends it to the server."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, self.path, dict(self.headers), body)

            def send() -> Answer:
                server = http.client.HTTPConnection(LOOPBACK, folder.port)
                server.request(request.method, request.path, request.body, request.headers)
                with server.getresponse() as answer:
                    return answer.status, answer.getheaders(), answer.read()

            status, headers, content = meddle(request, send)
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            if all(name.lower() != "content-length" for name, _ in headers):
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield replace(folder, port=proxy.server_port)
        finally:
            proxy.shutdown()
