"""
snippets.py SEED COUNT: prints valid Python that is hard to tokenize, as a list
of [source, whether CPython's own tree has something that the guard refuses].
"""

import ast
import json
import random
import sys

BAIT = ["eval(1)", "eval", "x.__globals__", "typing.sys", "ｅval(1)", "x.__mro__"]
NAMES = ["x", "y", "1", "x.y", "typing.Any", "type", "match", "print", "0x1f", "1."]
PREFIXES = ["", "", "r", "b", "f", "f", "rb", "rf", "u", "Fr", "B"]
QUOTES = ["'", '"', "'''", '"""']
TEXT = [
    *r"\ \\ \' \" \u \U \N \N{DASH} \N{ \x41 \{ \} { } {{ }} # ' \u0041".split(),
    *":=!;",
    *['"', "''", '""', "\n", "\\\n", "\r\n", "\\\r\n", "\r", " ", "\f", "é", "\u2028"],
]
FIELDS = ["{E}", "{E!r}", "{E=}", "{E:T}", "{E:{E}}", "{x:=T}", "{E #T\n}", "{ E :TT}"]
EXPRESSIONS = [
    *"S S S S SS (E) [E] [*E] E(E) E[E] E[E:E] E.y {E:E} {**E} E(*E) E(y=E)".split(),
    *"-E E|E E<E E,E (x:=E) (E\n) (E#T\n) E\\\n (\n\tE)".split(" "),
    "E if E else E",
    "1if E else E",
    "lambda y=E: E",
    "[E for y in E if E]",
    "not E",
    "E . y",
]
STATEMENTS = [
    *["E", "E", "x = E", "x: E", "x: E = E", "x += E", "E.y = E", "E[E] = E"],
    *["E; E", "E #T", "#T", "#T\nE", "del E[E]", "assert E, E", "print >>E, E"],
    *["print (E)", "type(E).y = E", "type[E]: E", "match(E)", "match[E]: E", "\fE"],
    *["if E:\nIB", "if E: E", "while E:\nIB\nelse:\nIB", "for x.y in E:\nIB"],
    *["with E as x, E:\nIB", "with (E as x):\nIB", "class C(E):\nIB", "\\\nE"],
    *["def f(y: E = E) -> E:\nIB", "@E\ndef f[V: E]():\nIB", "import os"],
    *["try:\nIB\nexcept E as y:\nIB", "try:\nIB\nexcept* E:\nIB", "# coding: T"],
    *["match E:\n case x.y | S if E: E", "match E:\n case C(__mro__=y): E"],
]


def expand(template, depth):
    def part(letter):
        if letter == "E":
            return expression(depth + 1)
        if letter == "S":
            return string(depth + 1)
        if letter == "T":
            return text(depth + 1)
        if letter == "B":
            return statement(depth + 1).replace("\n", "\n" + indent)
        return indent if letter == "I" else letter

    indent = random.choice([" ", "    ", "\t", "\t ", " \t"])
    return "".join(map(part, template))


def text(depth):
    pieces = []
    for _ in range(random.randrange(4)):
        roll = random.random()
        if roll < 0.6 or depth > 4:
            pieces.append(random.choice(TEXT))
        elif roll < 0.8:
            pieces.append(random.choice(BAIT + QUOTES))
        else:
            pieces.append(expand(random.choice(FIELDS), depth))
    return "".join(pieces)


def string(depth):
    quote = random.choice(QUOTES)
    return random.choice(PREFIXES) + quote + text(depth) + quote


def expression(depth):
    if random.random() < 0.25 * depth:
        return random.choice(BAIT if random.random() < 0.15 else NAMES)
    return expand(random.choice(EXPRESSIONS), depth)


def disguise(depth):
    """Code that a parser which misses the closing quote takes for a string."""
    literal = string(depth + 3)
    return f"{literal}; {random.choice(BAIT)} #{literal[-1]}"


def statement(depth):
    if random.random() < 0.2:
        return disguise(depth)
    return expand(random.choice(STATEMENTS if depth < 2 else STATEMENTS[:8]), depth)


def is_dangerous(node):
    match node:
        case ast.Name("eval", ast.Load()) | ast.Import([ast.alias("os")]):
            return True
        case ast.Attribute(ast.Name("typing"), "sys"):
            return True
        case ast.Attribute(attr="__globals__" | "__mro__"):
            return True
    return "__mro__" in getattr(node, "kwd_attrs", ())


def main():
    random.seed(sys.argv[1])
    cases = []
    while len(cases) < int(sys.argv[2]):
        lines = [statement(0) for _ in range(random.randint(1, 2))]
        source = "\n".join([*lines, "import typing"])
        try:
            tree = ast.parse(source.encode())
        except (SyntaxError, ValueError):
            continue

        nodes = list(ast.walk(tree))
        stored = {
            node.id
            for node in nodes
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        }
        if not stored & {"eval", "typing"} and isinstance(tree.body[-1], ast.Import):
            cases.append([source, any(map(is_dangerous, nodes))])
    json.dump(cases, sys.stdout)


main()
