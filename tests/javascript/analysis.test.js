import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";

import { analyse } from "../../src/hosts/javascript/analysis/index.ts";
import { BODIES, OPAQUE, SCRIPTS, TEXT_BODIES, WHOLE_BODIES } from "./analysis-field-cases.js";
import { MODULES, STATEFUL_MODULES } from "./analysis-module-cases.js";
import { STATEFUL, STATELESS } from "./analysis-state-cases.js";

function plan(sources, { entry = "process", dialect = "" } = {}) {
  const scripts = [sources].flat().map((source, index) => ({ path: `${index}.js`, source }));
  return analyse({ scripts, entry, dialect });
}

function script(body, topLevel = "") {
  return `${topLevel};\nfunction process(text) { var o = JSON.parse(text);\n${body};\nreturn JSON.stringify(o) }`;
}

function listFields(field, prefix = "") {
  return field.children.flatMap((child) => {
    const { name, read, written, deleted, whole, children } = child;
    assert.ok(read || children.length === 0, "a field on the way to another is read");
    const flags = [read && "r", written && "w", deleted && "d", whole && "*"]
      .filter(Boolean)
      .join("");
    const own = children.length > 0 && flags === "r" ? [] : [`${prefix}${name}:${flags}`];
    return [...own, ...listFields(child, `${prefix}${name}.`)];
  });
}

function assertFields({ refusal, whole, state, usesText, root }, fields, expectText = false) {
  assert.equal(refusal ?? whole ?? state, undefined);
  assert.deepEqual(listFields(root).sort(), fields.split(" ").filter(Boolean).sort());
  assert.equal(usesText, expectText);
}

/** Makes a test of each case, named after its code. */
function table(name, cases, check) {
  describe(name, () => {
    for (const row of cases) {
      const items = [row].flat();
      test(items.join(" | ").replace(/\s+/g, " ").slice(0, 120), () => check(...items));
    }
  });
}

table("fields", BODIES, (body, fields) => assertFields(plan(script(body)), fields));
table("fields of scripts", SCRIPTS, (source, fields) => assertFields(plan(source), fields));
table("uses of the text", TEXT_BODIES, (body, fields) =>
  assertFields(plan(script(body)), fields, true),
);

table("the whole record", WHOLE_BODIES, (body, reason) => {
  const { whole, state, root, usesText } = plan(script(body));
  assert.match(whole.message, reason);
  assert.deepEqual(
    [whole.line, state, root.whole, root.children, usesText],
    [3, undefined, true, [], true],
  );
});

table(
  "changed built-ins",
  ["JSON.parse = () => 1", "var JSON = JSON || {}", "Object.keys = () => []", "JSON = {}"],
  (topLevel) => assert.equal(plan(script("", topLevel)).whole.line, 1),
);

table("what cannot be followed", OPAQUE, (code) => {
  for (const source of [script(code), script("", code)]) {
    const { whole, state } = plan(source);
    assert.ok(whole && state, source);
  }
});

table("no state", STATELESS, (topLevel, body) =>
  assert.equal(plan(script(body, topLevel)).state, undefined),
);

table("state", STATEFUL, (topLevel, body, message = /kept between records/) => {
  const { state, usesText } = plan(script(body, topLevel));
  assert.match(state?.message ?? "none", message);
  assert.ok(usesText);
});

/** Shaped as the bundler's output is. */
function planModule(topLevel, body) {
  const source = `import nodeCrypto, { createHash, createHmac } from "node:crypto"; ${topLevel};
    var step = async (o, context) => { ${body}; return o }; export { step as default }`;
  return analyse({ scripts: [{ path: "0.mjs", source, isModule: true }], entry: "", dialect: "" });
}

table("fields of modules", MODULES, (topLevel, body, fields) =>
  assertFields(planModule(topLevel, body), fields),
);

table("state in modules", STATEFUL_MODULES, (topLevel, body) => {
  const { state } = planModule(topLevel, body);
  assert.match(state?.message ?? "none", /kept between records/);
});

function workload(name) {
  const url = new URL(`../../bench/workloads/udf/${name}.js`, import.meta.url);
  return plan(readFileSync(url, "utf8"), { entry: "" });
}

const CALLER = "protoPayload.authenticationInfo.principalEmail:r*";
const QUERY = "protoPayload.serviceData.jobCompletedEvent.job.jobConfiguration.query.query:w";

table(
  "workloads",
  [
    [
      "enrich",
      `attributes:r appId:w inputSubscription:w ${CALLER} data.appId:w data.inputSubscription:w data.${CALLER}`,
    ],
    ["filter", "resource.type:r logName:r*"],
    ["redact", `${QUERY} protoPayload.requestMetadata.callerIp:d httpRequest.remoteIp:d`],
    ["reshape", "textPayload:r* resource.labels:r*"],
    ["route", "httpRequest.status:r* severity:r logName:r* resource.type:r* _metadata:w"],
  ],
  (name, fields) => assertFields(workload(name), fields),
);

test("the workload that visits every field needs them all, but keeps no state", () => {
  const { whole, state } = workload("walk");
  assert.deepEqual([whole.line, state], [3, undefined]);
});

table(
  "whether the record is only read",
  [
    ["var copy = { a: o.a, b: [o.b.c] }; copy.c = 1; o.d.map((item) => item.e)", true],
    ["o.a = 1", false],
    ["delete o.a.b", false],
    ["o.a.sort()", false],
    ["[o.a][0].b++", false],
    ["Object.assign(o.a, { b: 1 })", false],
    ["Object.values(o.a).forEach((part) => { part[o.k] = 1 })", false],
  ],
  (body, expected) => assert.equal(plan(script(body)).isReadOnly, expected),
);

test("state alone leaves the fast path", () => {
  const { whole, root } = plan(script("seen.add(o.id)", "var seen = new Set()"));
  assert.deepEqual([whole, listFields(root)], [undefined, ["id:r*"]]);
});

table(
  "a record kept past the call",
  [
    "kept = o",
    "kept = () => o",
    "kept.push({ get: () => o })",
    "var box = {}; kept = box; box.get = () => o",
  ],
  (body) => assert.ok(plan(script(body, "var kept = []")).whole),
);

test("paths end at a depth of 16", () => {
  assertFields(plan(script(`o${".a".repeat(20)} = 1`)), `a${".a".repeat(15)}:r*`);
});

test("scripts share one scope, and findings name their own", () => {
  const { state } = plan([script("count()"), "var n = 0;\nfunction count() {\n  n++;\n}"]);
  assert.deepEqual([state.path, state.line, state.column], ["1.js", 3, 3]);
});

table(
  "scripts beyond the analysis",
  ["function process( {", script("o.a" + ".a".repeat(50_000))],
  (source) => {
    const { whole, state, refusal } = plan(source);
    assert.ok(whole && state && !refusal);
  },
);

test("big tables and long chains of calls are analysed in full", () => {
  const lines = (make) => Array.from({ length: 2500 }, (_, index) => make(index)).join("\n");
  const topLevel = `var T = { ${lines((n) => `k${n}: { id: ${n}, tags: ["a"], test: /a/ },`)} };
    ${lines((n) => `function f${n}(x) { return f${n + 1}(x) }`)}
    function f2500(x) { return x.a }`;
  assertFields(plan(script("f0(o).b = T[o.k].test.test(o.k)", topLevel)), "a.b:w k:r*");
});

table(
  "the obvious entry",
  [
    ["function only(t) {}", "only"],
    ["const only = (t) => t", "only"],
    ["only = function (t) {}", "only"],
    ["function helper() {} function main(t) { helper(); main() }", "main"],
    ["function unused() {} function transform(t) {}", "transform"],
    ["function process() {} function transform(t) { process() } function unused() {}", "transform"],
    [
      "function helper() {} function main(t) { helper() } module.exports = { main, helper }",
      "main",
    ],
    ["var process = (() => (t) => t)()", "process"],
  ],
  (source, name) => {
    const { entry, refusal } = plan(source, { entry: "" });
    assert.deepEqual([entry, refusal], [name, undefined]);
  },
);

test("an unclear or missing entry is refused", () => {
  const source = "function a() {} function b() {}";
  const { refusal } = plan(source, { entry: "" });
  assert.match(refusal.message, /`a`, `b`/);
  assert.match(refusal.hint, /FILE:NAME/);
  assert.match(plan(source).refusal.message, /no function named `process`.*`a`, `b`/);
  assert.match(plan("var a = 1", { entry: "" }).refusal.message, /no top-level function/);
});

test("an entry set on the global object is accepted", () => {
  const { refusal, whole } = plan("(function (root) { root.process = (t) => t })(this)");
  assert.ok(whole && !refusal);
});

table(
  "Java access",
  [
    "Java.type('a.B')",
    "java.util.UUID.randomUUID()",
    "new javax.a.B()",
    "Packages.a",
    "new JavaImporter()",
    "com.a.B",
    "org.a",
    "load('a.js')",
  ],
  (code) => {
    const { refusal } = plan(script("", `function unused() { ${code} }`), { dialect: "nashorn" });
    assert.ok(refusal.message.includes(`\`${code}\``), refusal.message);
    assert.match(refusal.message, /no JVM/);
  },
);

table(
  "not Java access",
  [
    "typeof Java",
    "var java = {}; java.a",
    "org = o.org; org.name",
    "o.com.a",
    "function load() {} load()",
  ],
  (body) => assert.equal(plan(script(body)).refusal, undefined),
);

const REGEXES =
  String.raw`\s+ \d \. \| \bx [a-z] [^x] [,;] [aeiou] .* a.+ (a|b) a|b x{2,} .{4} ^a a$ (?i)a`.split(
    " ",
  );
const TEXTS = [
  ...String.raw`. - | $ ^ + * a.b ( \ \n [] [0] [REDACTED] [USER-ID] [***] {0} C++ (a)`.split(" "),
  "${name}",
];

table(
  "replaceAll with a regex",
  [...REGEXES.map((text) => JSON.stringify(text)), "P", "`\\\\d${o.a}`", "'^' + o.a", "o.a + P"],
  (pattern) => {
    const source = script(`o.a.replaceAll(${pattern}, '')`, String.raw`var P = '\\d'`);
    assert.match(plan(source).refusal.message, /`dialect: nashorn`.*`dialect: standard`/);
    for (const dialect of ["nashorn", "standard"])
      assert.equal(plan(source, { dialect }).refusal, undefined);
  },
);

table(
  "replaceAll with text",
  [
    ...TEXTS.map((text) => JSON.stringify(text)),
    "/\\d/g",
    "o.b",
    "'[' + o.b + ']'",
    "'${' + o.b + '}'",
  ],
  (pattern) => assert.equal(plan(script(`o.a.replaceAll(${pattern}, '')`)).refusal, undefined),
);
