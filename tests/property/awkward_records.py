"""Records as text, in every spelling that could tell a scanner from JSON.parse."""

import json
from collections.abc import Sequence
from random import Random

# Functions and records share so few keys that most paths lead somewhere.
COMMON_KEYS = ["a", "b", "c", "d"]
# "\0" is the key with which the runtime marks a partial object.
RARE_KEYS = [
    *"0 1 7 01 -1 length toJSON __proto__ constructor toString hasOwnProperty é 😀 a/b".split(),
    *["", "\0", 'q"\\', "a\nb", "a key that is longer than sixteen bytes"],
]
# No function names it, so it shows when a value that should be whole is not.
UNTOUCHED_KEY = "z"

WORDS = ["null", "true", "false", "{}", "[]"]
NUMBERS = """0 1 2 -3 42 0.5 1.0 1.50 -0 -0.0 0e5 1E2 1e21 1e+21 1e20 1e-7 0.000001 0.0000001
    12.5e-1 0.30000000000000004 9007199254740991 5e-324 1.7976931348623157e308""".split()
LONG_NUMBERS = """9007199254740993 -12345678901234567890 12345678901234567891 1e999 -1e999 1e-999
    0.1234567890123456789012 1.00000000000000000001""".split()
STRINGS = [
    *["", "a", "b", "1", " padded ", "é", "日本語", "😀", "a/b", "\0", "\x1f\x7f", "\u2028"],
    *['"\\', "line\nbreak\t", '{"a":1}', "},{", "longer than one stride of the scanner " * 2],
]
LONE_SURROGATES = [r'"\ud800"', r'"x\udc00"', r'"\uD83Dx"', r'"\ude00\ud83d"']
INVALID_VALUES = r"""01 1. .5 +1 - 1e tru NaN 'a' "\x" "\u12" [1,] {"a"} {"a":1,} {a:1}""".split()


def make_records(random: Random, count: int, *, long_numbers: bool) -> list[str]:
    return [RecordWriter(random, long_numbers).record() for _ in range(count)]


class RecordWriter:
    """Writes one record. Each has only some oddities, as many would leave none on the fast path."""

    def __init__(self, random: Random, long_numbers: bool) -> None:
        self.random = random
        self.long_numbers = long_numbers
        self.spaced = self.chance(0.25)
        self.escaped = self.chance(0.25)
        self.irregular = self.chance(0.12)
        self.invalid = self.chance(0.03)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def record(self) -> str:
        root = self.object(0) if self.chance(0.95) else self.value(1)
        if self.invalid and self.chance(0.5):
            return self.random.choice([root[: len(root) // 2 + 1], root + "x", root + root])
        return self.space() + root + self.space()

    def value(self, depth: int) -> str:
        if self.chance(0.6 / depth if depth < 4 else 0):
            return self.object(depth)
        if self.chance(0.2 if depth < 4 else 0):
            items = [self.value(depth + 1) for _ in range(self.random.randint(1, 3))]
            return self.enclose("[", items, "]")
        for is_allowed, spellings in [
            (self.long_numbers, LONG_NUMBERS),
            (self.irregular, LONE_SURROGATES),
            (self.invalid, INVALID_VALUES),
        ]:
            if is_allowed and self.chance(0.15):
                return self.random.choice(spellings)
        if self.chance(0.4):
            return self.string(self.random.choice(STRINGS))
        return self.random.choice(NUMBERS if self.chance(0.6) else WORDS)

    def object(self, depth: int) -> str:
        keys = [key for key in [*COMMON_KEYS, UNTOUCHED_KEY] if self.chance(0.8 - 0.15 * depth)]
        if self.chance(0.4):
            keys += self.random.sample(RARE_KEYS, 2)
        if self.irregular and keys and self.chance(0.3):
            keys.append(self.random.choice(keys))
        self.random.shuffle(keys)
        if not self.irregular:
            keys.sort(key=javascript_rank)
        members = [
            f"{self.string(key)}{self.space()}:{self.space()}{self.value(depth + 1)}"
            for key in keys
        ]
        return self.enclose("{", members, "}")

    def enclose(self, opening: str, parts: Sequence[str], closing: str) -> str:
        spaced = [self.space() + part + self.space() for part in parts]
        return opening + (",".join(spaced) or self.space()) + closing

    def space(self) -> str:
        return self.random.choice(["", "", " ", "  ", "\t"]) if self.spaced else ""

    def string(self, text: str) -> str:
        return '"' + "".join(map(self.character, text)) + '"'

    def character(self, character: str) -> str:
        if not self.escaped or self.chance(0.7):
            return json.dumps(character, ensure_ascii=False)[1:-1]
        if character == "/":
            return r"\/"
        units = character.encode("utf-16-be").hex(" ", 2).split()
        return "".join(r"\u" + self.random.choice([unit, unit.upper()]) for unit in units)


def javascript_rank(key: str) -> tuple[bool, int]:
    """JavaScript lists array indices first, ascending."""
    is_index = key.isdecimal() and str(int(key)) == key
    return (False, int(key)) if is_index else (True, 0)
