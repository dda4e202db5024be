"""A stand-in for an Iceberg REST catalog. PyIceberg's own models check each request, and its SQL
catalog checks the requirements and applies the updates."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError
from pyiceberg import exceptions
from pyiceberg.catalog.rest import CreateTableRequest, RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.table import CommitTableRequest, Table
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER

TOKEN = "made-up-catalog-token"
WAREHOUSE = "main lake"
PREFIX = "/v1/lakes/main/namespaces"

STATUSES: dict[type[Exception], int] = {
    exceptions.NoSuchTableError: 404,
    exceptions.NoSuchNamespaceError: 404,
    exceptions.NamespaceAlreadyExistsError: 409,
    exceptions.TableAlreadyExistsError: 409,
    exceptions.CommitFailedException: 409,
    PermissionError: 401,
    ValidationError: 400,
    ValueError: 400,
    ConnectionError: 502,
}


def sql_catalog(folder: Path) -> SqlCatalog:
    uri = f"sqlite:///{folder}/catalog.db"
    return SqlCatalog("test", uri=uri, warehouse=f"file://{folder}/warehouse")


class CatalogServer(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tables = sql_catalog(folder)
        # Each is called once, for the next commit.
        self.before_commit: list[Callable[[], None]] = []
        self.after_commit: list[Callable[[], None]] = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def client(self) -> RestCatalog:
        return RestCatalog("test", uri=self.url, token=TOKEN, warehouse=WAREHOUSE)

    def answer(self, target: str, body: Any) -> Any:
        path, _, query = target.partition("?")
        if path == "/v1/config":
            if unquote(query.replace("+", " ")) != f"warehouse={WAREHOUSE}":
                raise ValueError("no such warehouse")
            return {"defaults": {}, "overrides": {"prefix": "lakes/main"}}
        if not path.startswith(PREFIX):
            raise ValueError(f"no such route: {path}")
        match [unquote(part) for part in path.removeprefix(PREFIX).split("/")[1:]]:
            case []:
                self.tables.create_namespace(flat("\x1f".join(body["namespace"])))
                return body
            case [namespace, "tables"]:
                return self._create((flat(namespace), body["name"]), body)
            case [namespace, "tables", name]:
                identifier = (flat(namespace), name)
                if body is None:
                    return described(self.tables.load_table(identifier))
                return self._commit(identifier, CommitTableRequest.model_validate(body))
        raise ValueError(f"no such route: {path}")

    def _create(self, identifier: tuple[str, ...], body: Any) -> Any:
        optional = dict.fromkeys(["location", "partition-spec", "write-order"])
        request = CreateTableRequest.model_validate(optional | body)
        self.tables.load_namespace_properties(identifier[:-1])
        if self.tables.table_exists(identifier):
            raise exceptions.TableAlreadyExistsError(identifier)
        arguments = (
            identifier,
            request.table_schema,
            request.location,
            request.partition_spec or UNPARTITIONED_PARTITION_SPEC,
            request.write_order or UNSORTED_SORT_ORDER,
            request.properties,
        )
        if request.stage_create:
            staged = self.tables.create_table_transaction(*arguments).table_metadata
            return {"metadata": json.loads(staged.model_dump_json())}
        return described(self.tables.create_table(*arguments))

    def _commit(self, identifier: tuple[str, ...], request: CommitTableRequest) -> Any:
        if self.before_commit:
            self.before_commit.pop()()
        # The catalog takes only the name from this, and loads the table itself.
        named = Table(identifier, None, "", None, self.tables)  # type: ignore[arg-type]
        committed = self.tables.commit_table(named, request.requirements, request.updates)
        if self.after_commit:
            self.after_commit.pop()()
        return json.loads(committed.model_dump_json())


def flat(namespace: str) -> str:
    """The SQL catalog cannot stage a table in a namespace of several levels."""
    return namespace.replace("\x1f", "-")


def described(table: Table) -> Any:
    metadata = json.loads(table.metadata.model_dump_json())
    return {"metadata-location": table.metadata_location, "metadata": metadata, "config": {}}


class Handler(BaseHTTPRequestHandler):
    server: CatalogServer

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                raise PermissionError(f"not valid: {self.headers['Authorization']}")
            status, answer = 200, self.server.answer(self.path, json.loads(body or "null"))
        except tuple(STATUSES) as error:
            status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
            answer = {
                "error": {"message": str(error), "type": type(error).__name__, "code": status}
            }
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *arguments: Any) -> None:
        """Keeps the tests' output clean."""
