"""Files, code and tables in S3 and GCS."""

import gzip
import io
import json
import os
import random
import re
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

from tests.e2e import lake, object_servers
from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    FAILED,
    finish,
    jsonl,
    numbered,
    udf,
    wait_until,
)
from tests.e2e.object_servers import behind_proxy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["seaweedfs", "fake_gcs_server"], ids=["s3", "gs"])
def server(request, tmp_path_factory):
    with getattr(object_servers, request.param)(tmp_path_factory.mktemp("server")) as bucket:
        yield bucket


@pytest.fixture
def bucket(server, monkeypatch):
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    return server.fresh()


def ids(first, last):
    return list(range(first, last + 1))


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def writes_to(request, word):
    """GCS is told the name of a small object in the request's body."""
    return request.method in ("PUT", "POST") and (
        word in request.path or word.encode() in request.body[:400]
    )


def test_sources_are_objects_prefixes_and_globs(headrace, bucket):
    bucket.write("in/a b+c%20é.jsonl", jsonl(numbered(1, 2)))
    bucket.write("in/deep/er/b.jsonl.gz", gzip.compress(jsonl(numbered(3, 4)).encode()))
    bucket.write("in/empty.jsonl", "")
    bucket.write("in/_temporary/c.jsonl", jsonl(numbered(5, 5)))
    bucket.write("inbox/d.jsonl", jsonl(numbered(6, 6)))
    for wanted, expected in {
        "in/a b+c%20é.jsonl": [1, 2],
        "in": [1, 2, 3, 4],
        "in/": [1, 2, 3, 4],
        "in/*.jsonl": [1, 2],
        "in/**/*.gz": [3, 4],
        "{inbox,in/deep}/*": [3, 4, 6],
    }.items():
        result = headrace.run(bucket.url(wanted), "-").expect(DONE)
        assert [record["id"] for record in result.records] == expected, wanted
    headrace.run(bucket.url("absent.jsonl"), "-").expect(BAD_USAGE, bucket.url("absent.jsonl"))


def test_listing_of_many_pages(headrace, bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: bucket.write(f"in/{i:04}.jsonl", jsonl([{"id": i}])), ids(1, 1100)))
    assert headrace.run(bucket.url("in/???0.*"), "-").expect(DONE).counts.out == 110


def test_archives_and_parquet_are_read(headrace, bucket):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("a.csv", "id\n1\n")
        archive.writestr("b.csv", "id\n2\n")
    url = bucket.write("data.zip", content.getvalue())
    assert headrace.run(url, "-").expect(DONE).records == numbered(1, 2)
    assert headrace.run(f"{url}/b.*", "-").expect(DONE).records == numbered(2, 2)

    noise = random.Random(1).randbytes(2 << 20)
    bucket.write("rows/day=1/large.parquet", parquet(id=[1], noise=[noise]))
    bucket.write("rows/day=2/small.parquet", parquet(id=[2]))
    headrace.run(bucket.url("rows"), "out.parquet").expect(DONE)
    assert pq.read_table(headrace.folder / "out.parquet").to_pylist() == [
        {"id": 1, "noise": noise, "day": 1},
        {"id": 2, "noise": None, "day": 2},
    ]


def test_objects_are_followed_by_content(headrace, bucket):
    def run(folder=bucket):
        return headrace.run(bucket.url("in/"), "out/", env=folder.env)

    bucket.write("in/a.jsonl", jsonl(numbered(1, 2)))
    run().expect(DONE)
    paths = []
    with behind_proxy(bucket, lambda request, send: paths.append(request.path) or send()) as seen:
        assert run(seen).expect(DONE).counts.read == 0
    assert paths
    assert not any("a.jsonl" in path for path in paths)

    bucket.write("in/a.jsonl", jsonl(numbered(1, 3)))
    bucket.write("in/b.jsonl", jsonl(numbered(4, 4)))
    run().expect(DONE)
    bucket.write("in/renamed.jsonl", bucket.read("in/a.jsonl"))
    bucket.remove("in/a.jsonl")
    run().expect(DONE)
    assert headrace.ids("out") == ids(1, 4)
    bucket.write("in/b.jsonl", jsonl(numbered(9, 9)))
    run().expect(FAILED, "b.jsonl has changed", "on_change")


def test_one_object_appears_whole_or_not_at_all(headrace, bucket):
    # Large enough to be sent, copied and fetched in parts.
    content = jsonl(numbered(1, 3400, padding="x" * 10_000))
    headrace.write("in.jsonl", content)
    url = bucket.url("a b+c%20é.jsonl")
    headrace.run("in.jsonl", url).expect(DONE)
    assert bucket.read("a b+c%20é.jsonl") == content.encode()
    assert headrace.run(url, "-").expect(DONE).stdout == content

    headrace.write("cut.jsonl.gz", gzip.compress(content.encode(), 1)[:-100])
    headrace.run("cut.jsonl.gz", url).expect(FAILED)
    assert bucket.names() == ["a b+c%20é.jsonl"]
    assert bucket.read("a b+c%20é.jsonl") == content.encode()
    headrace.run(url, url).expect(BAD_USAGE, "both input and output")


def test_replay_adds_to_an_object(headrace, bucket):
    headrace.write("in.jsonl", jsonl(numbered(1, 3)))
    headrace.write("udf.js", udf("if (r.id === 2) throw new Error('no');"))
    headrace.run("in.jsonl", bucket.url("out.jsonl"), "--step", "udf.js").expect(DEAD_LETTERS)
    headrace.write("udf.js", udf(""))
    headrace("dead-letters", "replay").expect(DONE)
    assert bucket.ids("out.jsonl") == [1, 3, 2]


def test_folder_keeps_its_own_checkpoint(headrace, bucket):
    source = bucket.write("in.jsonl", jsonl(numbered(1, 40)))
    sink = bucket.url("out/")
    headrace.run(source, sink, "--commit-every", 1).expect(DONE)
    assert sum("/journal/" in name for name in bucket.names()) < 40
    bucket.write("more.jsonl", jsonl(numbered(41, 42)))
    # The sink lies inside this source.
    headrace.run(bucket.url(""), sink, "--state", "elsewhere").expect(DONE)
    assert bucket.ids("out/") == ids(1, 42)
    headrace.run(bucket.url("more.jsonl"), sink, "--set", "sink.mode=overwrite").expect(DONE)
    assert bucket.ids("out/") == ids(41, 42)


def test_partitioned_folder(headrace, bucket):
    rows = [{"id": 1, "region": "a/b c"}, {"id": 2, "region": None}]
    headrace.write("in.jsonl", jsonl(rows))
    headrace.run("in.jsonl", bucket.url("out"), "--set", "sink.partition_by=region").expect(DONE)
    copy = bucket.copy_to(headrace.folder / "copy") / "out"
    assert lake.in_order(pq.read_table(copy).to_pylist()) == rows
    assert lake.in_order(headrace.run(bucket.url("out"), "-").expect(DONE).records) == rows


def test_code_and_side_inputs(headrace, bucket):
    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    script = bucket.write("udf/main.js", udf("r.twice = twice(r.id);"))
    bucket.write("udf/helper.js", "function twice(n) { return 2 * n; }")
    bucket.write("udf/notes.txt", "not code")
    query = bucket.write("join.sql", "select twice, name from src join names using (id)")
    names = bucket.write("names.csv", "id,name\n2,two\n")
    steps = ["--step", bucket.url("udf/*:process"), "--step", query, "--input", f"names={names}"]
    result = headrace.run("in.jsonl", "-", *steps).expect(DONE)
    assert result.records == [{"twice": 4, "name": "two"}]
    headrace.run("in.jsonl", "-", "--step", script).expect(DEAD_LETTERS, script)
    headrace.run("in.jsonl", "-", "--step", bucket.url("no.js")).expect(BAD_USAGE, "does not exist")


def hold_at(word, after_sending):
    """A meddler that keeps the second write of `word` waiting until it is told to go on."""
    has_arrived, may_go, seen = threading.Event(), threading.Event(), []

    def meddle(request, send):
        if not writes_to(request, word) or len(seen.append(request) or seen) != 2:
            return send()
        answer = send() if after_sending else None
        has_arrived.set()
        may_go.wait()
        return answer or send()

    return meddle, has_arrived, may_go


def test_killed_run_is_finished_by_the_next(headrace, bucket):
    headrace.write("in.jsonl", jsonl(numbered(1, 30)))
    command = ["run", "--from", "in.jsonl", "--to", bucket.url("out/"), "--commit-every", 10]
    meddle, has_arrived, may_go = hold_at("journal", after_sending=True)
    with behind_proxy(bucket, meddle) as proxied:
        process = headrace.start(*command, env=proxied.env)
        wait_until(has_arrived.is_set, "the second commit is in the journal")
        headrace(*command, "--state", "other").expect(FAILED, "another run")
        process.kill()
        may_go.set()
    assert bucket.ids("out/") == ids(1, 10)
    headrace(*command, "--state", "other").expect(DONE)
    assert bucket.ids("out/") == ids(1, 30)
    assert not any(name.endswith(".staged") for name in bucket.names())


def test_stalled_writer_cannot_commit(headrace, bucket):
    headrace.write("in.jsonl", jsonl(numbered(1, 30)))
    command = ["run", "--from", "in.jsonl", "--to", bucket.url("out/"), "--commit-every", 10]
    meddle, has_arrived, may_go = hold_at("journal", after_sending=False)
    with behind_proxy(bucket, meddle) as proxied:
        process = headrace.start(*command, env=proxied.env)
        wait_until(has_arrived.is_set, "the second commit is on its way")
        process.send_signal(signal.SIGSTOP)
        headrace(*command, "--state", "other").expect(DONE)
        may_go.set()
        process.send_signal(signal.SIGCONT)
        finish(process).expect(FAILED, "another run")
    headrace(*command).expect(DONE)
    assert bucket.ids("out/") == ids(1, 30)


def test_lost_answers_repeat_nothing(headrace, bucket):
    answered = set()

    def lose_first_answer(request, send):
        answer = send()
        # GCS's requests have random boundaries between their parts.
        write = (request.method, request.path, re.sub(rb"--\w+", b"", request.body))
        if request.method in ("GET", "HEAD") or write in answered:
            return answer
        answered.add(write)
        return 503, [], b""

    headrace.write("in.jsonl", jsonl(numbered(1, 4)))
    with behind_proxy(bucket, lose_first_answer) as proxied:
        result = headrace.run("in.jsonl", bucket.url("out/"), "--commit-every", 2, env=proxied.env)
    result.expect(DONE)
    assert bucket.ids("out/") == ids(1, 4)


def test_server_that_ignores_conditions_is_refused(headrace, bucket):
    def accept_all(request, send):
        answer = send()
        if answer[0] != 412:
            return answer
        return 200, [("ETag", '"2"')], b"" if bucket.scheme == "s3" else b'{"generation": "2"}'

    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    with behind_proxy(bucket, accept_all) as proxied:
        result = headrace.run("in.jsonl", bucket.url("out/"), env=proxied.env)
    result.expect(FAILED, "ignores the conditions")
    assert bucket.names() == []


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_server_that_is_down_stops_the_run(headrace, scheme):
    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    impatient = {"AWS_RETRY_MODE": "standard", "AWS_MAX_ATTEMPTS": "2"}
    result = headrace.run("in.jsonl", f"{scheme}://lake/out/", env=impatient)
    result.expect(FAILED, f"{scheme}://lake/out/")
    assert headrace.dead_letters() == []


def test_refusals_show_no_credentials(headrace, bucket):
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    result = headrace.run("in.jsonl", f"{bucket.scheme}://me:{secret}@lake/out/")
    assert secret not in result.expect(BAD_USAGE, "environment").stderr

    def refuse(request, send):
        if bucket.scheme == "gs":
            return 403, [], json.dumps({"error": {"code": 403, "message": "refused"}}).encode()
        return (
            403,
            [],
            f"<Error><Code>AccessDenied</Code><Message>{secret}</Message></Error>".encode(),
        )

    with behind_proxy(bucket, refuse) as proxied:
        result = headrace.run("in.jsonl", bucket.url("out/"), env=proxied.env)
    assert secret not in result.expect(FAILED, "credentials").stderr
    headrace.run(f"{bucket.scheme}://no-such-bucket/in/", "-").expect(FAILED, "no-such-bucket")


def read_table(kind, bucket, scratch):
    """Iceberg's files name each other by URL. The others are read from a copy."""
    if kind != "iceberg":
        return lake.read_table(kind, bucket.copy_to(scratch) / "table")
    versions = re.findall(r"metadata/v(\d+)\.metadata\.json", " ".join(bucket.names()))
    newest = bucket.url(f"table/metadata/v{max(map(int, versions))}.metadata.json")
    [endpoint] = bucket.env.values()
    properties = {
        "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO",
        "s3.endpoint": endpoint,
        "s3.region": "us-east-1",
        "gcs.service.host": endpoint,
        "gcs.oauth2.token": "made-up-token",
        "gcs.oauth2.token-expires-at": "4102444800000",
    }
    table = StaticTable.from_metadata(newest, properties)
    return lake.in_order(table.scan().to_arrow().to_pylist())


@pytest.mark.parametrize("kind", lake.KINDS)
def test_tables(headrace, bucket, kind):
    table = f"{kind}:{bucket.url('table')}"
    keyed = ["--key", "id", "--order-by", "version", "--partition-by", "region"]
    headrace.write("in/1.jsonl", jsonl(numbered(1, 4, version=1, region="eu")))
    headrace.run("in", table, *keyed).expect(DONE)
    headrace.write("in/2.jsonl", jsonl(numbered(3, 5, version=2, region="us")))
    assert headrace.run("in", table, *keyed, "--state", "other").expect(DONE).counts.read == 3
    expected = numbered(1, 2, version=1, region="eu") + numbered(3, 5, version=2, region="us")
    assert read_table(kind, bucket, headrace.folder / "copy") == expected
    assert lake.in_order(headrace.run(table, "-").expect(DONE).records) == expected


@pytest.mark.parametrize("kind", lake.KINDS)
def test_table_with_a_long_history_and_large_files(headrace, bucket, kind):
    """Listings then start in the middle of the log, and files are read in blocks."""
    rng = random.Random(1)
    rows = [{"id": i, "noise": rng.randbytes(1000).hex()} for i in range(3000)]
    command = ["in", f"{kind}:{bucket.url('table')}", "--key", "id"]
    headrace.write("in/1.jsonl", jsonl(rows))
    headrace.run(*command).expect(DONE)
    rows[1500]["noise"] = "quiet"
    rows += numbered(3000, 3109, noise="")
    headrace.write("in/2.jsonl", jsonl([rows[1500], *rows[3000:]]))
    headrace.run(*command, "--commit-every", 1, "--set", "sink.retention=1ms").expect(DONE)
    assert headrace.run(*command, "--state", "other").expect(DONE).counts.read == 0
    assert read_table(kind, bucket, headrace.folder / "copy") == rows


@pytest.mark.parametrize("kind", lake.KINDS)
@pytest.mark.parametrize("same_input", [True, False], ids=["same input", "other input"])
def test_two_writers_race_for_a_table(headrace, bucket, kind, same_input):
    def command(number):
        source = "0.jsonl" if same_input else f"{number}.jsonl"
        name = [] if same_input else ["--name", f"writer{number}"]
        table = f"{kind}:{bucket.url('table')}"
        return ["run", "--from", source, "--to", table, "--state", f"state{number}", *name]

    headrace.write("0.jsonl", jsonl(numbered(1, 20)))
    headrace.write("1.jsonl", jsonl(numbered(21, 40)))
    racers = [headrace.start(*command(number), "--commit-every", 4) for number in (0, 1)]
    results = [finish(racer) for racer in racers]
    assert DONE in [result.status for result in results], results
    for number, result in enumerate(results):
        if result.status != DONE:
            assert same_input or kind == "hudi", result.stderr
            result.expect(FAILED, "another")
            headrace(*command(number)).expect(DONE)
    rows = read_table(kind, bucket, headrace.folder / "copy")
    assert rows == numbered(1, 20 if same_input else 40)
