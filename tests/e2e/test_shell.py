"""`headrace shell`, through a terminal and through a pipe."""

import json

import pytest

from tests.e2e.harness import BAD_USAGE, DONE, PATIENCE_SECONDS, cases, udf
from tests.e2e.terminal import CONTROL_C, CONTROL_D, PROMPT, UP, terminal


def test_a_function_is_tried_as_it_would_be_in_jjs(headrace):
    headrace.write("tag.js", udf("r.inputSubscription = 'audit-feed';"))
    with terminal(headrace, "shell") as shell:
        shell.read_until(PROMPT)
        assert shell.enter("load('tag.js')") == "loaded tag.js:process"
        assert shell.enter("var input = {", prompt="... ") == ""
        assert shell.enter('  textPayload: "worker started",', prompt="... ") == ""
        assert shell.enter("  resource: {type: 'job'} }") == ""
        assert shell.enter("var output = process(JSON.stringify(input))") == ""
        assert json.loads(shell.enter("print(output)")) == {
            "textPayload": "worker started",
            "resource": {"type": "job"},
            "inputSubscription": "audit-feed",
        }
        shell.press("quit()\r")
        assert shell.process.wait(PATIENCE_SECONDS) == DONE


def test_saving_reloads_and_repeats_the_last_record(headrace):
    headrace.write("udf.js", udf("r.v = 1;"))
    with terminal(headrace, "shell", "udf.js") as shell:
        shell.read_until(PROMPT)
        assert shell.enter('{"name": "Zoë 世界"}') == '{"name":"Zoë 世界","v":1}'
        headrace.write("udf.js", udf("r.v = = 2;"))
        assert "udf.js:3:9: SyntaxError" in shell.read_until(PROMPT)
        assert "SyntaxError" in shell.enter("{}")
        headrace.write("udf.js", udf("r.v = 3;"))
        assert '{"v":3}' in shell.read_until(PROMPT)


def test_saving_an_import_reloads_too(headrace):
    headrace.write("lib/version.ts", "export const v: number = 1;")
    headrace.write("main.ts", 'import { v } from "./lib/version"; export default () => ({ v });')
    with terminal(headrace, "shell", "main.ts") as shell:
        shell.read_until(PROMPT)
        assert shell.enter("{}") == '{"v":1}'
        assert shell.enter("step({})") == '{"v":1}'
        headrace.write("lib/version.ts", "export const v: number = 22;")
        assert '{"v":22}' in shell.read_until(PROMPT)
        assert shell.enter("step({})") == '{"v":22}'


def test_history_outlasts_the_shell_and_holds_no_secret(headrace):
    headrace.write("udf.js", udf("r.seen = context.properties.p;"))
    arguments = ["shell", "udf.js", "--property", "p=${API_TOKEN}"]
    for keys in ['{"id": "CANARY"}', UP]:
        with terminal(headrace, *arguments, env={"API_TOKEN": "CANARY"}) as shell:
            shell.read_until(PROMPT)
            assert shell.enter(keys) == '{"id":"***","seen":"***"}'
            shell.press(CONTROL_D)
            assert shell.process.wait(PATIENCE_SECONDS) == DONE
    history = headrace.folder / ".state/headrace/shell-history"
    assert "CANARY" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0


def test_control_c_gives_up_a_call_but_not_the_shell(headrace):
    headrace.write("udf.js", udf("if (r.spin) { print('spinning'); for (;;); }"))
    with terminal(headrace, "shell", "udf.js", "--set", "steps.0.timeout=1h") as shell:
        shell.read_until(PROMPT)
        shell.press('{"spin": true}\r')
        shell.read_until("spinning")
        shell.press(CONTROL_C)
        assert "interrupted" in shell.read_until(PROMPT)
        assert shell.enter('{"id": 1}') == '{"id":1}'


FILES = {
    "udf.js": udf(
        "if (r.drop) return; if (r.bad) throw new Error('bad one'); r.n = ++n;\n"
        "  r.team = context.properties.team;",
        "var n = 0;",
    ),
    "count.py": "n = 0\ndef f(r: dict, context):\n global n\n n += 1\n"
    " return {'id': n, 'at': context.origin.record}",
    "upper.py": "def f(text): return text.upper()",
    "same.ts": "export default (record: object) => record;",
    "tag.mjs": 'import { createHash } from "node:crypto";\n'
    "export const md5 = await ((text) => createHash('md5').update(text).digest('hex'));\n"
    "export default async function tag(r, context) {\n"
    "  return { id: r.user.id, team: context.properties.team };\n}",
    "typed.ts": "function process(text: string): string { return text + text; }",
    "upper.js": "const process = (text) => text.toUpperCase();",
    "double.sql": "SELECT id * 2 AS id FROM src",
    "total.sql": "SELECT sum(id) AS total FROM src",
    "in.csv": "id;code\n1;007\n2;008\n",
}

SESSIONS = {
    "globals last": ("udf.js", "{}\n.again", ['{"n":1}', '{"n":2}']),
    "long numbers": ("udf.js", '{"id": 9007199254740993}', ['{"id":9007199254740993,"n":1}']),
    "a drop": ("udf.js", '{"drop": true}', ["dropped"]),
    "a throw": ("udf.js", '{"bad": 1}', ["failed: udf.js:3:", "bad one", "^"]),
    "a property": ("udf.js", ".property team=ops\n{}", ['"team":"ops"']),
    "a call by name": ("udf.js --property team=ops", "process('{}')", ['"team":"ops"']),
    "a throw by name": ("udf.js", "process('{\"bad\":1}')", ["error: Error: bad one", "udf.js:3"]),
    "a const": ("upper.js", "const word = 'a'\nprocess(word + 'b')", ["AB"]),
    "plain text": ("upper.js", ".text a {b", ["A {B"]),
    "an escape sequence": ("upper.js", ".text \x1b[2j", ["\\x1b[2J"]),
    "bad JSON": ("udf.js", "{id: 1}\n{}", ["error:", "double quotes", '{"n":1}']),
    "brackets that never close": ("udf.js", '{"a": [\n\n{}', ["error:", '{"n":1}']),
    "a misspelt command": ("udf.js", ".nxet", ["`.next`"]),
    "no source": ("udf.js", ".next", ["--from"]),
    "no code": ("", "{}", [".load FILE"]),
    "a source": (
        "double.sql --from in.csv",
        ".next\n.next\n.next",
        ['in: {"id":1,"code":"007"}', '{"id":2}', '{"id":4}', "no more records"],
    ),
    "a set of rows": ("total.sql", '[{"id": 1},\n {"id": 2}]\n{"id": 5}', [":3}", ":5}"]),
    "globals before a schema": ("udf.js --to a.parquet", "{}\n{}", ['{"n":1}', '{"n":2}']),
    "globals in Python": ("count.py double.sql", "{}\n{}", ['{"id":2}', '{"id":4}']),
    "a line for Python": ("upper.py", "a (b\nc", ["A (B\n", "C"]),
    "a module": ("same.ts", 'step({a: 2})\n{"a": 1}', ['{"a":2}', '{"a":1}']),
    "a module's exports": (
        "tag.mjs --property team=ops",
        "var r = {user: {id: 1}}\ntag(r)\nmd5('a')\ntag({})",
        ['{"id":1,"team":"ops"}', "0cc175b9", "error: TypeError", "tag.mjs:4:"],
    ),
    "a BigInt": ("same.ts", "step({a: 2n ** 64n})", ['{"a":18446744073709551616}']),
    "a script with types": ("typed.ts", "process('ab')", ["abab"]),
    "two steps": ("double.sql udf.js", '{"id": 4}', ['{"id":8,"n":1}']),
}


@pytest.mark.parametrize(**cases("arguments, typed, answers", SESSIONS))
def test_session(headrace, arguments, typed, answers):
    for name, content in FILES.items():
        headrace.write(name, content)
    rest = headrace("shell", *arguments.split(), stdin=typed).expect(DONE).stdout
    for answer in answers:
        assert answer in rest
        rest = rest.partition(answer)[2]
    assert sorted(path.name for path in headrace.folder.iterdir()) == sorted(FILES)


def test_a_script_on_a_pipe_stops_if_the_code_does_not_load(headrace):
    headrace("shell", "gone.js", stdin="{}").expect(BAD_USAGE, "gone.js")
