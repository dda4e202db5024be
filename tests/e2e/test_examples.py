"""Each example prints its `expected` file, or does what its README row says."""

import json
import runpy
import shutil
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import override

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, ROOT, Counts, finish, wait_until
from tests.e2e.lake import read_table

EXAMPLES = ROOT / "examples"
COUNTS = {
    "enrich": Counts(10, 10),
    "filter": Counts(10, 8, dropped=2),
    "join": Counts(4, 4),
    "redact": Counts(10, 10),
    "route": Counts(10, 9, dead=1),
    "transform": Counts(10, 10),
}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/expected")))
def test_example(headrace, name):
    result = headrace("run", EXAMPLES / name / "pipeline.yaml")
    result.expect(DEAD_LETTERS if COUNTS[name].dead else DONE)
    assert result.output == (EXAMPLES / name / "expected").read_bytes()
    assert result.counts == COUNTS[name]


def test_demo_command(headrace):
    result = headrace.run(
        EXAMPLES / "logs.jsonl", "-", "--step", EXAMPLES / "redact/redact.js:process"
    )
    assert result.expect(DONE).output == (EXAMPLES / "redact/expected").read_bytes()


@pytest.fixture
def copied(headrace):
    """These examples write beside their pipeline file."""
    shutil.copytree(EXAMPLES, headrace.folder, dirs_exist_ok=True, ignore=lambda *_: ["lake"])


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_raise(headrace, copied):
    headrace("run", "raise/pipeline.yaml").expect(DONE)
    rows = read_table("delta", headrace.folder / "raise/lake/staff")
    assert [row["salary_updated"] for row in rows] == [10.5, 21.0, 26.25]
    assert [(len(row["ziw_row_id"]), row["ziw_status_flag"]) for row in rows] == [(32, "I")] * 3


def test_paged_api_killed_midway(headrace, copied):
    stalled, released = threading.Event(), threading.Event()
    asked = []

    class Api(runpy.run_path(EXAMPLES / "paged-api/api.py")["Orders"]):
        @override
        def do_GET(self):
            assert self.headers["Authorization"] == "Bearer made-up"
            asked.append(int(self.path.split("=")[1]))
            if asked[-1] == 100 and asked.count(100) == 1:
                self.send_error(429)
            elif asked[-1] == 550 and not released.is_set():
                stalled.set()
                released.wait()
            else:
                super().do_GET()

    table = headrace.folder / "paged-api/lake/orders"
    with serving(Api) as url:
        command = ["run", "paged-api/pipeline.yaml"]
        process = headrace.start(*command, env={"API_URL": url})
        wait_until(stalled.is_set, "the API stalls")
        wait_until(lambda: len(list(table.glob("_delta_log/*.json"))) == 2, "two commits")
        process.kill()
        finish(process)
        released.set()
        assert [row["id"] for row in read_table("delta", table)] == [*range(1, 401)]

        asked[:] = [100]
        assert headrace(*command, env={"API_URL": url}).expect(DONE).counts == Counts(600, 600)
        assert asked[1] == 400
        Api.last_id = 1010
        assert headrace(*command, env={"API_URL": url}).expect(DONE).counts == Counts(10, 10)
    assert [row["id"] for row in read_table("delta", table)] == [*range(1, 1011)]


@pytest.mark.slow
def test_newest_excel_file_replaces_the_table(headrace, copied):
    def stock_after_run(status):
        cache = {"XDG_CACHE_HOME": str(headrace.folder / "cache")}
        headrace("run", "excel/pipeline.yaml", env=cache).expect(status)
        rows = read_table("delta", headrace.folder / "excel/lake/stock")
        return sorted((row["sku"], row["units"], row["counted"]) for row in rows)

    first, second = (datetime(2027, 1, day, 23, 30) for day in (1, 2))
    newest = headrace.folder / "excel/nightly/stock-2027-01-02.xlsx"
    newest.rename(headrace.folder / "later")
    assert stock_after_run(DONE) == [("007", 40, first), ("A-1", 12, first), ("B-7", 3, first)]
    (headrace.folder / "later").rename(newest)
    assert stock_after_run(DONE) == [("007", 38, second), ("A-1", 9, second)]
    headrace.write("excel/nightly/stock-2027-01-03.xlsx", "cut short")
    assert stock_after_run(DEAD_LETTERS) == [("007", 38, second), ("A-1", 9, second)]


def test_notify(headrace, copied):
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.headers["Idempotency-Key"], body["text"]))
            self.send_response(500 if len(received) == 1 else 204)
            self.end_headers()

    with serving(Webhook) as url:
        for _ in range(2):
            headrace("run", "notify/pipeline.yaml", env={"WEBHOOK_URL": url}).expect(DONE)
    assert received == [("commit-1", "logs: 10 new entries, of which 1 are errors")] * 2
    headrace("run", "notify/pipeline.yaml", "--reset").expect(DONE, "logs: 10 new entries")
