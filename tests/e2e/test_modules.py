"""ES modules and TypeScript: their imports, how they are called, and where their errors point."""

import hmac
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.e2e.harness import (
    BAD_USAGE,
    DEAD_LETTERS,
    DONE,
    ROOT,
    Counts,
    cases,
    jsonl,
    numbered,
    set_step,
)

BOTH_PATHS = pytest.mark.parametrize("fast_path", [True, False], ids=["fast", "plain"])
TAG = "(r) => { r.ok = true; return r; }"


def write(headrace, files):
    """Returns the first file's name."""
    for name, content in files.items():
        headrace.write(name, content if isinstance(content, str) else json.dumps(content))
    return next(iter(files))


def run(headrace, files, records, *arguments, export="", **options):
    step = write(headrace, files) + (export and f":{export}")
    headrace.write("in.jsonl", jsonl(records))
    return headrace.run("in.jsonl", "-", "--step", step, *arguments, *set_step(**options))


def check(headrace, files):
    return headrace("check", write(headrace, files)).expect(DONE).stdout


SIGNER = r"""import { createHmac } from "node:crypto";
export default (r, { secrets, properties, log }) => {
  log(secrets);
  if (r.id == 2) throw new Error(`${secrets.key} ${JSON.stringify(secrets)}`);
  r.mac = createHmac("sha256", secrets.key).update("a").digest("hex");
  r.seen = [Object.isFrozen(secrets), Object.keys(properties)];
  return r;
};"""


@BOTH_PATHS
def test_a_secret_reaches_the_code_and_no_message(headrace, fast_path):
    key = 'CANARY"\\é\nCANARY'
    headrace.write("f.mjs", SIGNER)
    headrace.write("in.jsonl", jsonl(numbered(1, 2)))
    flags = ["--step", "f.mjs", *set_step(fast_path=fast_path, **{"secrets.key": "${KEY}"})]
    result = headrace.run("in.jsonl", "-", *flags, env={"KEY": key}).expect(DEAD_LETTERS, "***")
    mac = hmac.new(key.encode(), b"a", "sha256").hexdigest()
    assert result.records == [{"id": 1, "mac": mac, "seen": [True, []]}]
    assert "CANARY" not in result.stderr + headrace("dead-letters", "list", "--json").stdout


LAYOUTS = {
    "an .mjs file": {"f.mjs": f"export default {TAG}"},
    "a .js file that exports": {"f.js": f"export default {TAG}"},
    "minified": {"f.js": f"const f={TAG};export{{f as default}}"},
    "saved by Notepad": {"f.js": f"\ufeffexport default {TAG};\r\n"},
    "a hashbang": {"f.mjs": f"#!/usr/bin/env node\nexport default {TAG}"},
    "the only function": {"f.mjs": f"export const LIMIT = 1; export const tag = {TAG}"},
    "process among others": {"f.mjs": f"export function a() {{}} export const process = {TAG}"},
    "a function from a factory": {"f.mjs": f"export const tag = (() => {TAG})()"},
    "a re-export": {"f.mjs": "export { default } from './g.js'", "g.js": f"export default {TAG}"},
    "an async function": {"f.mjs": f"export default async (r) => ({TAG})(await r)"},
    "top-level await": {"f.mjs": f"export default await Promise.resolve({TAG})"},
    "a dynamic import": {
        "f.mjs": "export default async (r) => (await import('./g.js')).default(r)",
        "g.js": f"export default {TAG}",
    },
    "TypeScript": {
        "f.ts": """
            import type { Step } from "headrace";
            import { Answer } from "./lib/answer";
            export default ((r) => ({ ...r, ok: Answer.Yes === 1 })) satisfies Step<object>;""",
        "lib/answer.ts": "export enum Answer { No, Yes }",
    },
    "a decorator": {
        "f.mts": f"""const same = (method: unknown) => method;
            class Tagger {{ @same tag(r: object) {{ return ({TAG})(r); }} }}
            export default (r: object) => new Tagger().tag(r);"""
    },
    "the paths of tsconfig.json": {
        "f.ts": "export { default } from '@lib/tag'",
        "tsconfig.json": {"compilerOptions": {"paths": {"@lib/*": ["./lib/*"]}}},
        "lib/tag.ts": f"export default {TAG}",
    },
    "a JSON file": {
        "f.mjs": "import more from './more.json'; export default (r) => ({ ...r, ...more })",
        "more.json": {"ok": True},
    },
    "a package": {
        "code/f.mjs": "import { tag } from 'tagger'; export default tag",
        "node_modules/tagger/package.json": {"exports": {"node": "./no.js", "default": "./a.js"}},
        "node_modules/tagger/a.js": f"export const tag = {TAG}",
    },
    "a CommonJS package": {
        "f.mjs": "import tag from 'tagger'; export default (r) => tag(r)",
        "node_modules/tagger/index.js": f"""
            try {{ require('fs'); }} catch {{}}
            if (require('crypto').createHash && process.env.NODE_ENV) module.exports = {TAG}""",
    },
    "a TypeScript script": {
        "f.ts": f"function process(text: string): object {{ return ({TAG})(JSON.parse(text)); }}"
    },
    "a TypeScript script that imports types": {
        "f.ts": f"""import type {{ Context }} from "headrace";
            function process(text: string, _: Context) {{ return ({TAG})(JSON.parse(text)); }}"""
    },
    "a script that only mentions export": {
        "f.js": f"/*\nexport it\n*/ function process(text) {{ return ({TAG})(JSON.parse(text)); }}"
    },
    "such a script that exports for its unit tests": {
        "f.js": f"""/*\nexport it\n*/ function process(text) {{ return ({TAG})(JSON.parse(text)); }}
            if (typeof module === "object") module.exports = process;"""
    },
    "such a script that cannot be bundled": {
        "f.js": """/*\nimport it\n*/ if (typeof require === 'function') require('fs');
            function process(text) { with (JSON) return { ...parse(text), ok: true }; }"""
    },
}


@pytest.mark.parametrize(**cases("files", LAYOUTS))
def test_layout(headrace, files):
    assert run(headrace, files, [{"id": 1}]).expect(DONE).lines == ['{"id":1,"ok":true}']


def test_a_published_package(headrace):
    shutil.copytree(ROOT / "node_modules/acorn", headrace.folder / "node_modules/acorn")
    code = """import { parseExpressionAt } from "acorn";
        export default (r) => parseExpressionAt(r.code, 0, { ecmaVersion: 2020 }).type;"""
    result = run(headrace, {"f.mjs": code}, [{"code": "a + b"}, {"code": "+"}])
    assert result.expect(DEAD_LETTERS).lines == ["BinaryExpression"]
    [letter] = headrace.dead_letters()
    assert (letter["file"], letter["line"]) == ("f.mjs", 2)
    assert "(node_modules/acorn/" in letter["stack"]


def test_an_export_is_chosen_by_name(headrace):
    files = {"f.mjs": "export default () => 'default'; const f = () => 'b'; export { f as b };"}
    assert run(headrace, files, [{}], export="b").expect(DONE).lines == ["b"]
    assert run(headrace, files, [{}]).expect(DONE).lines == ["default"]


RETURNS = {
    "the record": ("r", ['{"id":1,"z":[1]}']),
    "its JSON": ("JSON.stringify(r)", ['{"id":1,"z":[1]}']),
    "a part of it": ("({ z: r.z })", ['{"z":[1]}']),
    "text": ("'plain text'", ["plain text"]),
    "a list": ("[{ n: r.id }, null, 'b']", ['{"n":1}', "b"]),
    "nothing": ("undefined", []),
    "null": ("null", []),
}


@BOTH_PATHS
@pytest.mark.parametrize(**cases("expression, lines", RETURNS))
def test_return_value(headrace, expression, lines, fast_path):
    files = {"f.mjs": f"export default (r) => {expression}"}
    result = run(headrace, files, ['{"id": 1, "z": [1.0]}'], fast_path=fast_path)
    assert result.expect(DONE).lines == lines
    assert result.counts == Counts(1, len(lines), dropped=0 if lines else 1)


@BOTH_PATHS
def test_any_json_value_is_a_record_and_other_text_a_dead_letter(headrace, fast_path):
    files = {"f.mjs": "export default (r) => ({ got: r })"}
    result = run(headrace, files, ["[1]", "null", "{oops", '"a"'], fast_path=fast_path)
    assert result.expect(DEAD_LETTERS).records == [{"got": [1]}, {"got": None}, {"got": "a"}]
    [letter] = headrace.dead_letters()
    assert (letter["original"], letter["error"][:11]) == ("{oops", "SyntaxError")


@BOTH_PATHS
@pytest.mark.parametrize(
    ("mode", "kind"), [("number", "number"), ("bigint", "bigint"), ("string", "string")]
)
def test_long_numbers_keep_their_digits(headrace, mode, kind, fast_path):
    files = {"f.mjs": "export default (r) => { r.kind = typeof r.n; return r; }"}
    line = '{"n":9007199254740993,"untouched":0.12345678901234567890}'
    result = run(headrace, files, [line], fast_path=fast_path, big_numbers=mode)
    assert result.expect(DONE).lines == [f'{line[:-1]},"kind":"{kind}"}}']


@pytest.mark.parametrize("prelude", ["", "import { Retry } from 'headrace';"])
def test_retry(headrace, prelude):
    code = "let tries = 0; export default (r) => { if (++tries < 3) throw new Retry(); return r; }"
    assert run(headrace, {"f.ts": prelude + code}, [{"id": 1}]).expect(DONE).records == [{"id": 1}]


def test_context(headrace):
    code = """export default (r, { properties, secrets }) =>
        ({ properties, secrets, frozen: [properties, secrets].map(Object.isFrozen) })"""
    result = run(headrace, {"f.mjs": code}, [{}], "--property", "team=ops").expect(DONE)
    assert result.records == [{"properties": {"team": "ops"}, "secrets": {}, "frozen": [True] * 2}]


def test_parsing_the_record_again_is_explained(headrace):
    files = {"f.js": "export function process(text) { return JSON.parse(text); }"}
    run(headrace, files, [{}]).expect(DEAD_LETTERS, "f.js:1:", "parsed already")


def importing(specifier):
    return f"\nimport x from '{specifier}'; export default x;"


REFUSALS = {
    "a syntax error": ({"f.mjs": "export default (r) => {\n  'é'; (;\n}"}, ["f.mjs:2:9:"]),
    "one in a .js module": ({"f.js": "export default (r) => {\n  (;\n}"}, ["f.js:2:4:"]),
    "one in a TypeScript script": ({"f.ts": "function f(text: ) {}"}, ["f.ts:1:18:"]),
    "one in an imported file": (
        {"f.ts": importing("./lib/g"), "lib/g.ts": "\n\nlet a: = 1"},
        ["lib/g.ts:3:8:"],
    ),
    "one that only V8 finds": (
        {"f.ts": "type A = 1;\n\nexport default () => /(?<a/;"},
        ["f.ts:3:22:", "regular expression"],
    ),
    "a Node built-in": ({"f.mjs": importing("fs")}, ["f.mjs:2:15:", "`fs`", "built into Node"]),
    "one with its prefix": ({"f.js": importing("node:test")}, ["`node:test`", "built into Node"]),
    "one in a package": (
        {"f.mjs": importing("p"), "node_modules/p/index.js": "require('net')"},
        ["node_modules/p/index.js:1:9:", "`net`", "built into Node"],
    ),
    "a missing file": ({"f.mjs": importing("./gone.js")}, ["f.mjs:2:15:", "no such file"]),
    "a missing package": ({"f.mjs": importing("gone")}, ["f.mjs:2:15:", "`gone`", "npm"]),
    "a forgotten ./": ({"f.mjs": importing("g.js"), "g.js": ""}, ['"./g.js"']),
    "a missing export": (
        {"f.mjs": "import { redcat } from './g.js'; redcat()", "g.js": "export let redact"},
        ["f.mjs:1:10:", "redcat", '"redact"'],
    ),
    "a missing part of node:crypto": (
        {"f.mjs": "\nimport { createCipheriv } from 'node:crypto'; export default createCipheriv"},
        ["f.mjs:2:10:", "createCipheriv"],
    ),
    "a URL": ({"f.mjs": importing("http://127.0.0.1/a.js")}, ["`http://127.0.0.1/a.js`"]),
    "no export": (
        {"f.js": "import './g.js'; function process(text) {}", "g.js": ""},
        ["f.js", "exports nothing", "export default"],
    ),
    "no obvious export": (
        {"f.mjs": "export function one() {} export function two() {}"},
        ["`one`, `two`", "f.mjs:one"],
    ),
    "not a function": ({"f.mjs": "export default { a: 1 }"}, ["`default` is not a function"]),
    "a throw at load": (
        {"f.ts": importing("./g"), "g.ts": "type A = 1;\nthrow Error('early');\nexport default 1"},
        ["g.ts:2:7:", "early"],
    ),
    "a wait without end": (
        {"f.mjs": "await new Promise(() => {}); export default () => {}"},
        ["never settles"],
    ),
}


@pytest.mark.parametrize(**cases("files, mentions", REFUSALS))
def test_refused_before_data_moves(headrace, files, mentions):
    assert run(headrace, files, [{}]).expect(BAD_USAGE, *mentions).lines == []


def test_refused_options(headrace):
    files = {"f.mjs": f"export const tag = {TAG}"}
    run(headrace, files, [{}], export="tga").expect(BAD_USAGE, "`tga`", "`tag`")
    run(headrace, files, [{}], dialect="nashorn").expect(BAD_USAGE, "nashorn", "module")
    headrace("check", "*.mjs").expect(BAD_USAGE, "glob", "import the others")


THROWING = {
    "app/f.ts": """\
import { verify } from "../lib/verify.ts";
interface Entry {
  id: number;
}
export default function step(r: Entry) {
  verify(r.id);
  return r;
}""",
    "lib/verify.ts": """\
type Id = number;

export function verify(id: Id): void {
  if (id === 2) throw new RangeError("bad id");
  if (id === 3) console.log(new Error("seen").stack);
}""",
}


@BOTH_PATHS
def test_errors_name_the_users_files(headrace, fast_path):
    result = run(headrace, THROWING, numbered(1, 3), fast_path=fast_path)
    result.expect(DEAD_LETTERS, "at verify (lib/verify.ts:5:29)\n")
    [letter] = headrace.dead_letters()
    assert (letter["file"], letter["line"]) == ("lib/verify.ts", 4)
    assert letter["stack"] == "    at verify (lib/verify.ts:4:23)\n    at step (app/f.ts:6:3)"


def test_errors_in_a_typescript_script_name_its_lines(headrace):
    code = "interface A {\n  a: 1;\n}\nfunction process(text: string) {\n  throw Error('no');\n}"
    run(headrace, {"f.ts": code}, [{}]).expect(DEAD_LETTERS, "f.ts:5:9")


IMPORTS_HELPER = "import { help } from './lib/g'; export default (r: any) => { help(r); return r; }"
REPORTS = {
    "fields": (
        "export function help(r: any) { r.total = r.net * 2; delete r.card; }",
        ["f.ts:default", "reads: net", "writes: total", "deletes: card", "in parallel"],
    ),
    "a computed key": (
        "type A = 1;\nexport function help(r: any) {\n  r[r.key] = 1;\n}",
        ["needs the whole record: lib/g.ts:3:3"],
    ),
    "state": (
        "const seen = new Set<string>();\n\nexport const help = (r: any) => seen.add(r.id);",
        ["fast path", "one host", "lib/g.ts:3:33: `seen`"],
    ),
    "CommonJS": ("exports.help = () => {};", ["whole record", "one host", "CommonJS"]),
}


@pytest.mark.parametrize(**cases("helper, mentions", REPORTS))
def test_check_follows_imports(headrace, helper, mentions):
    report = check(headrace, {"f.ts": IMPORTS_HELPER, "lib/g.ts": helper})
    for mention in mentions:
        assert mention in report


def test_state_in_an_imported_file_sees_every_record(headrace):
    files = {"f.ts": IMPORTS_HELPER, "lib/g.ts": "let n = 0; export const help = (r) => r.n = ++n"}
    result = run(headrace, files, numbered(1, 6000, pad="x" * 1500), "--threads", 4)
    assert [record["n"] for record in result.expect(DONE).records] == list(range(1, 6001))


def test_version_follows_every_imported_file_and_not_the_folder(headrace):
    def version(folder, helper):
        files = {f"{folder}/f.ts": IMPORTS_HELPER, f"{folder}/lib/g.ts": helper}
        return re.search(r"version (\w+)", check(headrace, files))[1]

    helper = "export const help = (r) => r.a = 1;"
    variants = [helper, helper.replace("1", "2"), f"// a note\n{helper}"]
    assert len({version("a", variant) for variant in variants}) == len(variants)
    assert version("a", helper) == version("b/c", helper)


def test_bundling_needs_no_environment_and_leaves_nothing(headrace):
    write(headrace, {"f.ts": f"export default {TAG}"})
    temporary = headrace.folder / "temporary"
    temporary.mkdir()
    headrace("check", "f.ts", wrapper=["env", "-i", f"TMPDIR={temporary}"]).expect(DONE)
    assert list(temporary.iterdir()) == []


def test_bundling_is_cut_off(headrace):
    os.mkfifo(headrace.folder / "never.js")
    result = run(headrace, {"f.mjs": importing("./never.js")}, [{}], load_timeout="200ms")
    result.expect(BAD_USAGE, "f.mjs", "load_timeout")


def test_a_module_in_a_bucket(headrace):
    headrace.write("s3/code/f.ts", "type A = 1;\nexport default () => { throw Error('no'); }")
    files = partial(SimpleHTTPRequestHandler, directory=headrace.folder / "s3")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        result = headrace.run("-", "-", "--step", "s3://code/f.ts", stdin="{}", env=env)
        server.shutdown()
    result.expect(DEAD_LETTERS, "s3://code/f.ts:2:30")


def test_only_modules_need_the_bundler(headrace):
    installed = headrace.program.parents[1]
    for name in ("bin/headrace", "libexec/headrace-javascript"):
        headrace.write(f"copy/{name}", (installed / name).read_bytes()).chmod(0o755)
    headrace.program = headrace.folder / "copy/bin/headrace"
    check(headrace, {"f.js": "// export it\nfunction process(text) { exports.a; }"})
    result = headrace("check", write(headrace, {"f.mjs": f"export default {TAG}"}))
    assert "cannot start" in result.stderr


@pytest.mark.parametrize("name", ["enrich", "filter", "redact", "reshape", "route", "walk"])
def test_workloads_match_their_scripts(headrace, name):
    command = [sys.executable, ROOT / "bench/workloads/generate.py", "logs", "2000", "7"]
    headrace.write("in.jsonl", subprocess.run(command, capture_output=True, check=True).stdout)
    forms = [ROOT / f"bench/workloads/udf/{name}{extension}" for extension in (".js", ".mjs")]
    script, module = (headrace.run("in.jsonl", "-", "--step", form) for form in forms)
    assert (module.counts, module.output) == (script.counts, script.output)
    assert ("  fast path: " in headrace("check", forms[1]).stdout) == (name != "walk")
