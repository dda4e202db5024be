"""Generates user functions from a grammar.

In a production, `@rule` expands that rule, and `@rule1` expands it once for all its mentions.
`o` is the parsed record, `p` and `q` are aliases of parts of it, and `text` is the argument.
A module's argument is `o` itself, and its `text` is a constant.
"""

import itertools
import json
import re
from random import Random

from tests.property.awkward_records import COMMON_KEYS, RARE_KEYS

PRELUDE = """
function same(value) { return value; }
function isObject(value) { return typeof value === "object" && value !== null; }
function keysOf(value) { var keys = ""; for (var key in value) keys += key + ";"; return keys; }
function leaves(value) {
  return isObject(value) ? Object.values(value).reduce((sum, part) => sum + leaves(part), 0) : 1;
}
class Box { constructor(content) { this.content = content; } open() { return this.content; } }
var TABLE = { a: 1, b: { c: [2] }, 1: "one" };
"""

STATE = """
var count = 0, last, seen = {}, recent = [], pattern = /a/g, names = new Set(), shared = { n: 0 };
var next = (function () { var n = 0; return () => ++n; })();
class Tally { static total = 0; add() { return ++Tally.total; } }
var tally = new Tally(), cursor = Array.from({ length: 5000 }, (_, i) => i).values();
"""

MODULE_PRELUDE = """
const text = '{"a":{"b":1.0,"z":"aa"},"b":[2]}';
export const unused = 1;
async function later(value) { await null; return value; }
async function setLater(part, value) { await null; if (isObject(part)) part.b = value; }
"""

# A line each. A number in front makes a production that many times as likely.
GRAMMAR = {
    "constant": r"""
        3| 1
        3| "new"
        2| {}
        2| undefined
        null
        false
        ""
        -0
        1e21
        NaN
        []
        [1, undefined, {}]
        ({ a: { b: 1 }, z: 2 })
        "é\n\"😀\ud800"
        (function () {})
        new Date(0)
        new Date(NaN)
        new String("boxed")
        Symbol.for("s")
        TABLE.b.c.slice()
    """,
    # These can be answered from a partial object.
    "test": """
        3| @read
        !@read
        @read === @read
        @read !== @constant
        @read == null
        @read === undefined
        typeof @read === "string"
        2| isObject(@read)
        2| (isObject(@owner1) && @key in @owner1)
        @key in @owner
        @owner?.hasOwnProperty(@key)
        Object.hasOwn(@owner ?? {}, @key)
        Object.prototype.hasOwnProperty.call(@owner ?? {}, @key)
        (@test && @test)
        (@test || @test)
    """,
    # These need all of one value.
    "inspection": """
        JSON.stringify(@read)
        JSON.stringify(@read, ["a", "z"])
        JSON.parse(JSON.stringify(@read) ?? "0")
        String(@read)
        `<${@read}>`
        @read + ""
        @read < 2
        @read == 1
        String(1 / @read)
        Array.isArray(@read)
        @read instanceof Array
        2| Object.keys(@read ?? {}).join()
        Object.entries(@read ?? {}).length
        Object.assign({}, @read)
        3| keysOf(@read)
        leaves(@read)
        ({ ...@read })
        [@read, @read]
        [].concat(@read)
        ({ wrapped: @read })
        new Box(@read).open()
        new Map([[1, @read]]).get(1)
        (function () { return arguments[0]; })(@read)
        ((...rest) => rest)(@read)
        same.apply(null, [@read])
        [1].map(() => @read)
        [1, 2].reduce((total) => total, @read)
        @read?.toUpperCase?.()
        @read?.map?.((item) => item?@member)
        @read?.[@computed]
        TABLE[@read]
        (({ a, ...others }) => others)(@read ?? {})
    """,
    "text": """
        text.length
        text.slice(0, 9)
        text.indexOf("\\\\u")
        typeof text
        /1\\.0| /.test(text)
        JSON.parse(text.trim())?@member
        JSON.parse([text][0])?@member
        JSON.parse(text)?@member
        JSON.parse(text.replace('"a"', '"b"'))?@member
    """,
    "computed": """
        ["a", "b", "z"][text.length % 3]
        "ab".slice(1)
        String(@read).slice(0, 1)
    """,
    "value": """
        6| @constant
        3| @read
        6| @inspection
        2| !!(@test)
        typeof @read
        @text
        (@test ? @value : @value)
        (@read ?? @constant)
        (@read && @read)
        same(@read)
        same.call(null, @read)
    """,
    "owner": """
        4| o
        3| o@member
        o@member?@member
        2| p
        q
    """,
    "read": """
        4| o@member
        3| o@member?@member
        o@member?@member?@member
        o@member@member
        p?@member
        q?@member
        p
    """,
    "target": """
        6| o@member
        (o@member ?? {})@member
        (o@member?@member || {})@member
        o@member@member
        (p ?? {})@member
        (q || o)@member
    """,
    "statement": """
        8| @target = @value;
        3| delete @target;
        2| delete @owner?@member;
        2| delete @target1; @target1 = @value;
        delete @target1; @target = @constant; @target1 = @constant;
        @target1 = undefined; @target = @constant; @target1 = @value;
        @target = @target1; delete @target1;
        [@target1, @target2] = [@target2, @target1];
        @target = @target = @value;
        @target += @value;
        @target++;
        @target ??= @value;
        @target ||= @value;
        @target &&= @value;
        (@target ??= {})@member = @value;
        3| if (isObject(@owner1)) { (@owner1)@member = @value; }
        3| if (@test) { @statement }
        2| if (@test) { @statement } else { @statement }
        if (@test) { @exit }
        switch (@read) { case 1: case "a": @statement break; case null: default: @statement }
        2| p = @read;
        q = @test ? @owner : @read;
        var { @key: @name1 = @constant } = @owner ?? {}; @target = @name1;
        var { @key: { @key: @name1 } = {} } = o; p = @name1;
        ({ @key: @target } = @owner ?? {});
        var [@name1] = @read; @target = @name1;
        2| try { @statement @statement } catch (error) { @target = error?.message; }
        try { @statement } finally { @statement }
        try { throw @read; } catch (thrown) { @target = thrown; }
        for (var @name1 = 0; @name1 < 2; @name1++) { @statement }
        for (var @name1 = 0; @name1 < 3 && isObject(p); @name1++) p = p@member;
        for (var @name1 of [@read, @read]) if (isObject(@name1)) delete @name1@member;
        2| var @name1 = ""; for (var @name2 in @read) @name1 += @name2; @target = @name1;
        ["a", "b"].forEach((key) => { if (isObject(@read1)) delete @read1[key]; });
        [1, 2].forEach(function () { @statement });
        if (Array.isArray(@read1)) @read1.push(@constant);
        if (isObject(@read1)) Object.assign(@read1, { @key: @constant });
        Object.freeze(@read);
        function @name1(part) { if (part) part@member = @value; } @name1(@owner); @name1(@read);
        var @name1 = (part) => part?@member; delete @name1(@owner)?@member;
        var @name1 = { run(part) { delete part?@member; } }; @name1.run(@owner);
        var @name1 = @key; o[@name1] = @value;
        twin = JSON.parse(text); delete twin?@member; @target = twin?@member;
        twin = JSON.parse(text); if (twin) twin@member = @value; if (@test) o = twin;
        2| early = JSON.stringify(o);
    """,
    # For async functions.
    "wait": """
        p = await @owner;
        p = await later(@owner);
        o = await later(o);
        @target = await later(@value);
        await setLater(@owner, @value);
        setLater(@owner, @constant); @statement await null; await null;
        var @name1 = later(@owner); @statement delete (await @name1)?@member;
        @target = later(@owner);
        try { await (async () => { throw @read; })(); } catch (thrown) { @target = thrown; }
    """,
    # Each must make the analysis ask for the whole record, or for all of one part.
    "defeat": """
        o[@computed] = @value;
        delete o[@computed];
        @target = o[@computed];
        @target = (@computed) in o;
        @target = keysOf(o);
        for (var @name1 in o) if (@name1 > "c") delete o[@name1];
        @target = Object.keys(o).length;
        o = { first: 1, ...o };
        var { a: @name1, ...@name2 } = o; o = @name2;
        @target = JSON.stringify(o).length;
        o = JSON.parse(JSON.stringify(o));
        o = JSON.parse(text, (key, value) => (key === "b" ? undefined : value));
        o = { record: o };
        @target = o;
        @target = { toJSON(key) { return key; } };
        @target = new (class { toJSON(key) { return key; } })();
        o.toJSON = function () { return this.z; };
        Object.defineProperty(@owner, @key, { get() { return this.z; }, enumerable: true });
        Object.setPrototypeOf(@owner, { a: "inherited" });
        @target = Object.create(@owner).z;
        o.__proto__ = { b: "inherited" };
        o.peek = function () { return this.z; }; @target = o.peek();
        with (o) { @target = typeof z; }
        @target = eval("o.z");
        @target = Reflect.get(o, "z");
        @target = arguments[0].length;
    """,
    # Each puts in `memo` something that depends on earlier records.
    "memory": """
        memo = ++count;
        memo = undeclared = (typeof undeclared === "number" ? undeclared : 0) + 1;
        memo = last?.z; last = o;
        memo = last; last = JSON.stringify(@read);
        memo = last?.(); last = () => o?.z;
        memo = last?.length; last = text;
        memo = seen[typeof @read1] = (seen[typeof @read1] ?? 0) + 1;
        memo = recent.push(1);
        memo = pattern.test(text) + ":" + pattern.lastIndex;
        memo = names.add(text.slice(0, 30)).size;
        memo = next();
        memo = tally.add();
        memo = cursor.next().value;
        memo = same(shared).n++;
        memo = ++[shared][0].n;
        memo = Object.assign(shared, { n: shared.n + 1 }).n;
        memo = process.calls = (process.calls ?? 0) + 1;
        memo = Math.calls = (Math.calls ?? 0) + 1;
        memo = RegExp.$1; /(\\d+)/.test(text);
        ({ shared }).shared.n++; memo = shared.n;
        try { throw shared; } catch (thrown) { memo = thrown.n++; }
        (function (part = shared) { memo = part.n++; })();
    """,
    "exit": """
        3| return;
        2| return text;
        return @result;
        throw new Error("refused " + typeof @read);
        throw @read;
    """,
    "result": """
        14| JSON.stringify(o)
        5| o
        2| early ?? JSON.stringify(o)
        (JSON.stringify(o), @target = @constant, JSON.stringify(o))
        @test ? text : JSON.stringify(o)
        @test ? o : null
        JSON.stringify(twin ?? o)
        JSON.stringify(@read)
        @read
        JSON.stringify({ first: @value, second: @value })
        ({ first: @value, second: @read })
        [JSON.stringify(@read), text, { value: @value }]
        [o, JSON.stringify(o)]
    """,
}

MENTION = re.compile(r"(\??)@([a-z]+)(\d?)")
# Strict mode forbids these, or the bundler renames what they look for.
SCRIPTS_ONLY = re.compile(r"with \(|undeclared|eval\(")
# Deeper than this, a rule takes its first production, which must lead to an end.
DEEPEST = 4


def productions_of(rule: str, *, is_module: bool) -> list[str]:
    productions = []
    for line in GRAMMAR[rule].strip().splitlines():
        if is_module and SCRIPTS_ONLY.search(line):
            continue
        weight, production = re.fullmatch(r"\s*(?:(\d+)\| )?(.*)", line).groups()
        productions += [production] * int(weight or 1)
    return productions


class FunctionWriter:
    def __init__(self, random: Random, *, is_module: bool = False) -> None:
        self.random = random
        self.is_module = is_module
        self.decks: dict[str, list[str]] = {}
        self.names = (f"v{number}" for number in itertools.count())
        self.keys = COMMON_KEYS

    def function(self) -> str:
        return self.script(["@defeat"] if self.random.random() < 0.2 else [])

    def stateful_function(self) -> str:
        return STATE + self.script(["var memo; @memory o.memo = memo;"], "JSON.stringify(o)")

    def script(self, required: list[str], result: str = "@result") -> str:
        # Rare keys come a few to a function, so that its statements meet on them.
        rare = self.random.sample(RARE_KEYS, self.random.choice([0, 1, 2]))
        self.keys = COMMON_KEYS * 2 + rare
        statements = required + ["@statement"] * self.random.randint(1, 5)
        is_async = self.is_module and self.random.random() < 0.3
        statements += ["@wait"] * (2 * is_async)
        self.random.shuffle(statements)
        parsed = "" if self.is_module else "o = JSON.parse(text), "
        lines = [
            f"var {parsed}p = o?@member, q = p?@member, twin, early;",
            *map(self.sometimes_guarded, statements),
            f"return {result};",
        ]
        body = "".join(f"  {self.expand(line, 0)}\n" for line in lines)
        if self.is_module:
            head = f"export {'async ' * is_async}function process(o)"
            return f"{PRELUDE}{MODULE_PRELUDE}{head} {{\n{body}}}\n"
        is_strict = "with (" not in body and self.random.random() < 0.2
        directive = '  "use strict";\n' if is_strict else ""
        return f"{PRELUDE}function process(text) {{\n{directive}{body}}}\n"

    def sometimes_guarded(self, statement: str) -> str:
        """Most records should get to the end, where the effects of the statements show."""
        return f"try {{ {statement} }} catch {{}}" if self.random.random() < 0.4 else statement

    def expand(self, production: str, depth: int) -> str:
        bound: dict[str, str] = {}

        def replace(mention: re.Match[str]) -> str:
            optional, rule, label = mention.groups()
            if rule == "member":
                return self.member(is_optional=bool(optional))
            if not label or mention[0] not in bound:
                bound[mention[0]] = self.derive(rule, depth + 1)
            return bound[mention[0]]

        return MENTION.sub(replace, production)

    def derive(self, rule: str, depth: int) -> str:
        if rule == "name":
            return next(self.names)
        if rule == "key":
            return json.dumps(self.random.choice(self.keys))
        production = self.productions(rule)[0] if depth > DEEPEST else self.deal(rule)
        expansion = self.expand(production, depth)
        return f"({expansion})" if rule in {"test", "value", "constant"} else expansion

    def productions(self, rule: str) -> list[str]:
        return productions_of(rule, is_module=self.is_module)

    def deal(self, rule: str) -> str:
        """Without replacement, so that even a short run tries nearly every production."""
        if not self.decks.get(rule):
            self.decks[rule] = self.productions(rule)
            self.random.shuffle(self.decks[rule])
        return self.decks[rule].pop()

    def member(self, *, is_optional: bool) -> str:
        key = self.random.choice(self.keys)
        if key.isidentifier() and self.random.random() < 0.9:
            return f"?.{key}" if is_optional else f".{key}"
        return f"{'?.' if is_optional else ''}[{json.dumps(key)}]"
