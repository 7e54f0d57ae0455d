"""
bindings.py SEED COUNT: prints programs that bind and use the name "eval" in
every kind of scope, as a list of [source, whether a run reached the builtin].
"""

import builtins
import contextlib
import json
import random
import resource
import sys

RUNS = 12
FUEL = 30  # calls and choices in one run, so that every program ends

USES = [
    *["use(eval)"] * 6,
    "eval = use(eval)",
    "[use(eval) for _ in maybe()]",
    "[use(eval) for eval in maybe()]",
    "[0 for eval in [use(eval)]]",
    "[0 for _ in [0] for eval in [use(eval)]]",
    "(lambda: use(eval))()",
    "(lambda eval=use(eval): 0)()",
    "(lambda eval: use(eval))(0)",
    "g = lambda: fuel() and f()",
    "(eval := 0) or use(eval)",
    "(eval := coin() or use(eval))",
    "not (eval := 0) and use(eval)",
]
BINDINGS = [
    *["eval = 0"] * 6,
    "x, *eval = maybe()",
    "x = eval = risk()",
    "eval: int",
    "(eval): int",
    "import math as eval",
    "coin() and (eval := 0)",
    "0 < coin() < (eval := 0)",
    "(eval := 0) if coin() else 0",
    "[(eval := 0) for _ in maybe()]",
    "def eval(): pass",
    "del eval",
    "global eval",
    "nonlocal eval",
]
OTHERS = [
    *["fuel() and f()", "fuel() and f()", "fuel() and g()"],
    *["risk()", "raise Error", "break", "continue", "return"],
]
COMPOUNDS = [
    "if coin():B",
    "if coin():Belse:B",
    "if coin():Belif (eval := coin()):Belse:B",
    "while coin():B",
    "while coin():Belse:B",
    "for _ in maybe():B",
    "for eval in maybe():Belse:B",
    "try:Bexcept Exception:B",
    "try:Bexcept Exception as eval:B",
    "try:Bexcept* Exception:B",
    "try:Bexcept Exception:Belse:Bfinally:B",
    "try:Bfinally:B",
    "with quiet():B",
    "with quiet() as eval:B",
    "with quiet(), quiet(risk()) as eval:B",
    "match maybe():\n case [eval]:B case _:B",
    "match maybe():\n case [eval] if coin():B case _,:B",
    *["def f():B"] * 4,
    "def g():B",
    "def f(eval=0):B",
    "def f(x=use(eval)):B",
    "def main():B",
    "@call\ndef f():B",
    "class C:B",
    "class C:B",
]


class Error(Exception):
    pass


def block(depth):
    return [line for _ in range(random.randint(1, 3)) for line in statement(depth)]


def statement(depth):
    if depth > 2 or random.random() < 0.3 + 0.2 * depth:
        return [random.choice(random.choice([USES, BINDINGS, BINDINGS, OTHERS]))]
    lines = []
    for header in random.choice(COMPOUNDS).split("B")[:-1]:
        lines += header.split("\n") + ["  " + line for line in block(depth + 1)]
    return lines


def reaches_builtin(code):
    builtin = object()
    seen = []
    tank = iter(range(FUEL, 0, -1))

    def fuel():
        return next(tank, 0)

    def coin():
        return fuel() and random.random() < 0.5

    def risk():
        if coin():
            raise Error

    names = {
        "__name__": "__main__",
        "__builtins__": vars(builtins) | {"eval": builtin},
        "use": seen.append,
        "fuel": fuel,
        "coin": coin,
        "risk": risk,
        "maybe": lambda: [0] * coin(),
        "quiet": lambda *_: contextlib.suppress(Exception),
        "call": lambda function: function(),
        "Error": Error,
    }
    with contextlib.suppress(Exception):
        exec(code, names)
        names["main"]()
    return builtin in seen


def main():
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
    random.seed(sys.argv[1])
    cases = []
    while len(cases) < int(sys.argv[2]):
        source = "\n".join(block(0))
        try:
            code = compile(source, "script", "exec")
        except SyntaxError:
            continue

        if "use(eval)" in source:
            cases.append([source, any(reaches_builtin(code) for _ in range(RUNS))])
    json.dump(cases, sys.stdout)


main()
