"""Seeded random programs give what plain Python gives."""

import random
import runpy

import numpy as np
import pytest

from tilesparse.runtime.generator import kernel

SIZE = 8
INTEGERS, FLOATS = ("a", "b", "c"), ("u", "v")


class Writer:
    """Writes a function over two arrays. Its numbers stay far from overflow, where Python's integers would differ."""

    def __init__(self, seed):
        self.random, self.helpers, self.names = random.Random(seed), [], 0

    def pick(self, *makers):
        return self.random.choice(makers)()

    def index(self, depth):
        return self.pick(lambda: f"{self.integer(depth)} % {SIZE}", lambda: str(self.random.randrange(-SIZE, SIZE)))

    def integer(self, depth):
        choice, number = self.random.choice, self.random.randint
        if not depth:
            return choice([*INTEGERS, *INTEGERS, "known", f"({number(-9, 9)})"])
        a, b, c = (self.integer(number(0, depth - 1)) for _ in range(3))
        return self.pick(
            lambda: f"({a} {choice('+-&|^')} {b})",
            lambda: f"({a} % 1000 * ({b} % 1000 - 500))",
            lambda: f"({a} {choice(['//', '%'])} ({b} or {choice([3, -5])}))",
            lambda: f"({a} {choice(['//', '%'])} {choice([1, 2, 7, 16, -1, -4, -6])})",
            lambda: f"({a} % 999 {choice(['<<', '>>'])} ({b} & 7))",
            lambda: f"({a} >> {number(0, 5)})",
            lambda: f"({choice('-~')}({a} + 0))",
            lambda: f"{choice(['min', 'max'])}({a}, {b}, {c})",
            lambda: f"abs({a})",
            lambda: f"({a} if {self.condition(depth - 1)} else {b})",
            lambda: f"({a} {choice(['and', 'or'])} {b})",
            lambda: f"({self.condition(depth - 1)} + {a})",
            lambda: f"ints[{self.index(depth - 1)}]",
            lambda: f"len(ints[{a} % 11 : {b} % 11])",
            lambda: f"int(max(min({self.real(depth - 1)}, 1e4), -1e4))",
            lambda: f"[{a} + each for each in range(3)][{number(-3, 2)}]",
        )

    def real(self, depth):
        choice = self.random.choice
        if not depth:
            return choice([*FLOATS, f"({self.random.uniform(-3, 3)})"])
        u, v = (self.real(self.random.randint(0, depth - 1)) for _ in range(2))
        return self.pick(
            lambda: f"({u} {choice('+-*')} {v})",
            lambda: f"({u} / (abs({v}) + 0.5))",
            lambda: f"({self.integer(depth - 1)} {choice('+*')} {u})",
            lambda: f"({self.integer(depth - 1)} / ({self.integer(0)} or 7))",
            lambda: f"{choice(['min', 'max'])}({u}, -{v})",
            lambda: f"({u} if {self.condition(depth - 1)} else {v})",
            lambda: f"floats[{self.index(depth - 1)}]",
        )

    def condition(self, depth):
        def comparison():
            return self.random.choice(["<", "<=", "==", "!=", ">", ">="])

        a, b, c = (self.integer(self.random.randint(0, depth)) for _ in range(3))
        simple = (
            lambda: f"({a} {comparison()} {b})",
            lambda: f"({a} {comparison()} {b} {comparison()} {c})",
            lambda: f"({self.real(depth)} {comparison()} {self.real(0)})",
            lambda: f"({a} % 4 {self.random.choice(['in', 'not in'])} (1, {b}))",
            lambda: f"(not {a} & 1)",
        )
        joiner = self.random.choice(["and", "or", "&", "|", "^"])
        return (
            f"({self.pick(*simple)} {joiner} {self.pick(*simple)})"
            if self.random.random() < 0.3
            else self.pick(*simple)
        )

    def block(self, depth, *, in_loop, may_call):
        lines = [line for _ in range(self.random.randint(1, 4)) for line in self.statement(depth, in_loop, may_call)]
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop, may_call):
        choice, self.names = self.random.choice, self.names + 1
        name, small = f"n{self.names}", "% 20011 - 10000"

        def nested(*, is_loop=False):
            return self.block(depth - 1, in_loop=in_loop or is_loop, may_call=may_call)

        def loop(header):
            return [header, f"    {choice(INTEGERS)} += {name}", *nested(is_loop=True)]

        def leaving(how):
            return [f"if {self.condition(1)} and {self.condition(0)}:", f"    {how}"]

        def call():
            self.helpers += ["@inline", *self.function(f"helper_{name}", 1, may_call=False)]
            return [f"b, u, a = helper_{name}(ints, floats, c, a, 5, v, 0.5, known=known)"]

        makers = [
            lambda: [f"{choice(INTEGERS)} = {self.integer(3)} {small}"],
            lambda: [f"{choice(FLOATS)} = max(min({self.real(3)}, 1e3), -1e3)"],
            lambda: [f"a, (b, c) = b, ({self.integer(1)} {small}, a)"],
            lambda: [f"ints[{self.index(1)}] {choice(['=', '+=', '^='])} {self.integer(2)} {small}"],
            lambda: [f"floats[{self.index(1)}] = max(min({self.real(2)}, 1e3), -1e3)"],
            lambda: leaving(choice(["break", "continue"]) if in_loop else "return c, v, 1"),
        ]
        compound = [
            lambda: [f"if {self.condition(2)}:", *nested()],
            lambda: [
                f"if {self.condition(1)}:",
                *nested(),
                f"elif {self.condition(1)}:",
                *nested(),
                "else:",
                *nested(),
            ],
            lambda: loop(f"for {name} in range({self.integer(1)} % 5):"),
            lambda: loop(f"for {name} in range(a % 7, b % 7, {choice(['2', '-1', '-3', 'c % 5 - 2 or 1'])}):"),
            lambda: loop(f"for {name} in (3, {self.integer(1)} % 9):"),
            lambda: loop(f"for {name} in ints:"),
            lambda: [f"{name} = a % 4", f"while {name} < 5:", f"    {name} += 1", *nested(is_loop=True)],
            lambda: leaving("return a, u, 2"),
            *[call] * may_call,
        ]
        return self.pick(*makers, *(compound * 2 if depth else []))

    def function(self, name, depth, *, may_call):
        body = [line for _ in range(2) for line in self.block(depth, in_loop=False, may_call=may_call)]
        return [f"def {name}(ints, floats, a, b, c, u, v, *, known):", *body, "    return a + 3 * b + 7 * c, u + v, 0"]

    def module(self):
        main = self.function("main", 3, may_call=True)
        return "\n".join(["from tilesparse.runtime.generator import inline", *self.helpers, *main, ""])


@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(60, 1500))]
)
def test_a_random_program_gives_what_python_gives(seed, tmp_path):
    (file := tmp_path / "program.py").write_text(Writer(seed).module())
    plain, rng = runpy.run_path(str(file))["main"], np.random.default_rng(seed)
    compiled = kernel(plain)
    for _ in range(20):
        ints, floats = rng.integers(-50, 50, SIZE), rng.normal(size=SIZE)
        numbers, lists = (
            (*rng.integers(-50, 50, 3).tolist(), *rng.normal(size=2).tolist()),
            (ints.tolist(), floats.tolist()),
        )
        assert compiled(ints, floats, *numbers, known=seed % 3) == plain(*lists, *numbers, known=seed % 3)
        assert (ints.tolist(), floats.tolist()) == lists
