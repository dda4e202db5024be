"""A `dict` function gives the same bytes on and off its fast path, and what plain Python gives."""

import copy
import json
import random

import pytest

from tests.e2e.harness import set_step

KEYS = ["a", "b", "c", "id", "é", "1"]
STATEMENTS = [
    "r[K] = r.get(K)",
    "r[K] = [r.get(K), 1.5]",
    "r.pop(K, None)",
    "r[K] = r.pop(K, 0)",
    "if K in r: del r[K]",
    "if K not in r: return",
    "r.setdefault(K, {})",
    "r.update({K: 1}, b=2)",
    "r[K] = str(r[K])",
    "if isinstance(r.get(K), dict): r[K]['x'] = 1",
    "r[K] = [r.get(K) for _ in range(2)]",
    "yield r",
    "yield {**r, K: 1, K: None}",
    "yield r | {K: 2}",
    "yield {'whole': r, 'twice': [r, r]}",
    "yield r if r.get(K) else {'only': r.get(K)}",
]
# Each needs the whole record.
ESCAPES = [
    "r[K] = len(r)",
    "r[K] = list(r)",
    "yield {K: 1, **r}",
    "yield {**{**r}, **{K: 1}}",
    "yield {K: 0} | r",
    "r[K] = 1 if r else 0",
    "r = dict(r); r[K] = 1",
    "r[K] = sorted(locals()['r'])",
    "r[K.upper()] = r.get(K.lower())",
    "r[K] = [len(r) for r in [r]]",
]


def make_function(rng, escapes):
    lines = rng.choices(STATEMENTS, k=rng.randint(1, 5))
    lines.insert(rng.randrange(len(lines) + 1), rng.choice(ESCAPES) if escapes else "pass")
    body = "".join(f"    {line}\n" for line in [*lines, "yield r"])
    while "K" in body:
        body = body.replace("K", repr(rng.choice(KEYS)), 1)
    return f"def f(r: dict):\n{body}"


def make_record(rng):
    values = ["1.10", "-0", "1E5", str(2**70), '"\\u00e9\\n\\/"', "null", '{ "y": [ ] }', '""']
    members = [
        f"{json.dumps(rng.choice([*KEYS, 'h', 'i', 'j']))}: {rng.choice(values)}"
        for _ in range(rng.randint(0, 5))
    ]
    return "{" + rng.choice([",", ", "]).join(members) + "}"


def plain_python(source, lines):
    scope = {}
    exec(source, scope)
    outputs = []
    for line in lines:
        record = json.loads(line, parse_int=lambda text: -0.0 if text == "-0" else int(text))
        try:
            outputs += [copy.deepcopy(output) for output in scope["f"](record)]
        except KeyError, TypeError:
            continue
    return outputs


@pytest.mark.parametrize("seed", range(40))
def test_fast_path_changes_nothing(headrace, seed):
    rng = random.Random(seed)
    escapes = seed % 4 == 0
    source = make_function(rng, escapes)
    lines = [make_record(rng) for _ in range(200)]
    headrace.write("step.py", source)
    headrace.write("in.jsonl", "\n".join(lines))
    assert ("no fast path" in headrace("check", "step.py").stdout) == escapes, source
    arguments = ["--step", "step.py", "--set", "on_mass_failure=dead_letter"]
    fast, whole = (
        headrace.run("in.jsonl", "-", *arguments, *set_step(fast_path=on)) for on in (True, False)
    )
    assert fast.output == whole.output, source
    # As text, so that the order of keys counts.
    assert json.dumps(fast.records).replace("-0.0", "0") == json.dumps(
        plain_python(source, lines)
    ).replace("-0.0", "0")
