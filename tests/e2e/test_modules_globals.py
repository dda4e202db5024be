"""The globals and built-in modules that modern code expects, with Node as the judge."""

import functools
import json
import subprocess
import uuid

import pytest

from tests.e2e.harness import DEAD_LETTERS, DONE, cases

PRELUDE = """
import nodeCrypto, { createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { Buffer as ImportedBuffer } from "buffer";
const utf8 = (text) => new TextEncoder().encode(text);
const hex = (bytes) => Buffer.from(bytes).toString("hex");
const hmacKey = (hash, usages) =>
  crypto.subtle.importKey("raw", utf8("key"), { name: "HMAC", hash }, false, usages);
const macOfNothing = createHmac("sha1", "key").digest();
async function outcome(compute) {
  try { return { value: await compute() }; } catch (error) { return { thrown: error.name }; }
}
"""

# An expression a line.
EXPRESSIONS = r"""
[...utf8("aé東😀\ud800")]
new TextEncoder().encodeInto("é東", new Uint8Array(3))
new TextDecoder().decode(new Uint8Array([0xef, 0xbb, 0xbf, 0xc3, 0xa9, 0xff]))
new TextDecoder("utf-8", { fatal: true }).decode(new Uint8Array([0xff]))
new TextDecoder("shift_jis").decode(new Uint8Array([0x93, 0x8c]).buffer)
new TextDecoder("utf-16le").decode(new Uint8Array([0x41, 0]))
new TextDecoder("klingon")
[btoa(""), btoa("a\xff"), btoa(12)]
btoa("東")
[atob("Yf8="), atob(" Y f8\n"), atob("YR")]
atob("Y")
atob("a-b_")
new URL("../b?x=1 2#é", "HTTPS://user@Bücher.example:443/a/c/").href
new URL("http://[::1]:80/").host
new URL("not a URL")
[URL.canParse("a"), URL.parse("a"), { url: new URL("http://a") }]
((url) => (url.searchParams.delete("token"), url.href))(new URL("http://a/?token=1&b=%C3%A9"))
[...new URLSearchParams("b=1&a=x+y&b=%FF")]
new URLSearchParams({ a: "é &", b: 1 }).toString()
[...structuredClone(new Map([[1, { at: new Date(0), list: [undefined] }]]))]
((a) => (a.self = a, a = structuredClone(a), a.self === a))({})
[...structuredClone(new Uint8Array([1, 2]))]
structuredClone({ f() {} })
["md5", "sha1", "SHA256", "sha512", "sha3-256"].map((name) => createHash(name).digest("hex"))
["hex", "base64", "base64url", "latin1"].map((as) => createHash("sha256").update("é").digest(as))
createHash("sha1").update("\ud83d").update("\ude00").update("ff", "hex").digest().toString("hex")
createHash("md5").update(new Uint16Array([1, 2, 3]).subarray(1)).digest().readUInt32BE(0)
((b) => ((h) => (b[0] = 9, h.digest("hex")))(createHash("md5").update(b)))(new Uint8Array(1))
((hash) => [hash.digest(), hash.digest()])(createHash("md5"))
createHash("md5").update(1)
createHash("nope")
["key", "", "k".repeat(200), utf8("é")].map((key) => createHmac("sha256", key).digest("hex"))
nodeCrypto.createHmac("sha1", "key").update("a").update("b").digest("base64")
createHmac("sha256", undefined)
[randomBytes(5).length, randomBytes(0).length, hex(randomBytes(16)) === hex(randomBytes(16))]
new Set(crypto.getRandomValues(new Uint32Array(4))).size
[timingSafeEqual(utf8("a"), utf8("a")), timingSafeEqual(utf8("a"), utf8("b"))]
timingSafeEqual(utf8("a"), utf8("ab"))
hex(await crypto.subtle.digest("SHA-256", utf8("é")))
hex(await nodeCrypto.webcrypto.subtle.digest({ name: "sha-1" }, new ArrayBuffer(2)))
crypto.subtle.digest("MD5", utf8("a"))
crypto.subtle.digest("SHA-256", "text")
hex(await crypto.subtle.sign("HMAC", await hmacKey("SHA-384", ["sign"]), utf8("a")))
crypto.subtle.sign("HMAC", await hmacKey("SHA-1", ["verify"]), utf8("a"))
crypto.subtle.verify("HMAC", await hmacKey("SHA-1", ["verify"]), new Uint8Array(20), utf8("a"))
crypto.subtle.verify("HMAC", await hmacKey("SHA-1", ["verify"]), macOfNothing, utf8(""))
[Buffer.from("w6k_Pw", "base64url").toString(), Buffer.from("é??>").toString("base64url")]
[ImportedBuffer === Buffer, Buffer.concat([Buffer.from("a"), utf8("b")]), Buffer.byteLength("é")]
""".strip().splitlines()

MODULE = f"""{PRELUDE}
const computations = [{",".join(f"async () => ({line})" for line in EXPRESSIONS)}];
export const compute = (index) => outcome(computations[index]);
"""


@functools.cache
def on_node():
    main = "console.log(JSON.stringify(await Promise.all(computations.map(outcome))));"
    command = ["node", "--input-type=module", "--eval", MODULE + main]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("index", range(len(EXPRESSIONS)), ids=lambda i: EXPRESSIONS[i][:50])
def test_same_as_node(headrace, index):
    headrace.write("f.mjs", MODULE)
    result = headrace.run("-", "-", "--step", "f.mjs", stdin=str(index))
    assert result.expect(DONE).records == [on_node()[index]]


def test_uuids_are_of_version_4_and_never_repeat(headrace):
    code = """import { randomUUID } from "crypto";
        export default () => [randomUUID(), crypto.randomUUID()]"""
    headrace.write("f.mjs", code)
    runs = [headrace.run("-", "-", "--step", "f.mjs", stdin="{}\n" * 300) for _ in range(2)]
    texts = [text for result in runs for text in result.expect(DONE).lines]
    assert [str(uuid.UUID(text, version=4)) for text in texts] == texts
    assert len(set(texts)) == 1200


SCRIPTS = {
    "uses them": ("", "btoa(new URL('http://a/b').pathname)", "L2I="),
    "has a variable of that name": ("var URL = 'mine';", "URL", "mine"),
    "has a constant": ("const crypto = 'mine';", "crypto", "mine"),
    "has a function": ("function atob() { return 'mine'; }", "atob() + btoa('a')", "mineYQ=="),
    "lists the globals": ("", "Object.keys(globalThis).join()", "process"),
}


@pytest.mark.parametrize(**cases("prelude, expression, expected", SCRIPTS))
def test_a_script(headrace, prelude, expression, expected):
    result = headrace.apply(f"{prelude} function process() {{ return {expression}; }}", [{}])
    assert result.expect(DONE).lines == [expected]


def test_an_error_in_a_library_names_the_call(headrace):
    headrace.write("f.mjs", "export default (r) => {\n  return new URL(r.url).host;\n}")
    headrace.run("-", "-", "--step", "f.mjs", stdin='{"url":"a"}').expect(DEAD_LETTERS)
    [letter] = headrace.dead_letters()
    assert (letter["error"], letter["line"]) == ("TypeError: Invalid URL: a", 2)


def test_a_clone_keeps_long_numbers(headrace):
    line = '{"n":9007199254740993,"more":[0.12345678901234567890]}'
    headrace.write("f.mjs", "export default (r) => structuredClone(r)")
    assert headrace.run("-", "-", "--step", "f.mjs", stdin=line).expect(DONE).lines == [line]
