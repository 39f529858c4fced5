"""Generated derivations of each kind. The last step is wrong by `error`, and is correct if `error` is 0."""

from hypothesis import strategies as st

DERIVATION_BUILDERS = {
    "arithmetic": lambda a, b, c, error: [
        f"There are {a} * {b} = {a * b} pens.",
        f"So {a * b} + {c} = {a * b + c + error}.",
    ],
    "linear": lambda a, b, c, error: [f"${a}x + {b} = {a * c + b}$", f"So ${a}x = {a * c + error}$."],
    "quadratic": lambda a, b, c, error: [
        f"$x^2 - {2 * a + b}x + {a * (a + b)} = 0$",
        f"So $x = {a}$ or $x = {a + b}$." if not error else f"Factoring, $(x - {a})(x - {a + b + error}) = 0$.",
    ],
    "nonlinear system": lambda a, b, c, error: [
        f"We have $xy = {a * b}$, $yz = {b * c}$ and $xz = {a * c}$.",
        f"So $x^2 = {a * a + error}$.",
    ],
    "inequality": lambda a, b, c, error: [f"${a}x + {b} > {a * c + b}$", f"So $x > {c + 2 * error}$."],
    "matrix": lambda a, b, c, error: [
        rf"Let $M = \begin{{pmatrix}} {a} & {b} \\ 0 & {c} \end{{pmatrix}}$.",
        rf"So $M^2 = \begin{{pmatrix}} {a * a} & {a * b + b * c + error} \\ 0 & {c * c} \end{{pmatrix}}$.",
    ],
    "derivative": lambda a, b, c, error: [f"$y = {a}x^{b} + {c}x$", f"So $y' = {a * b + error}x^{b - 1} + {c}$."],
    "antiderivative": lambda a, b, c, error: [
        rf"$\int_1^{a} {b}x^{b - 1} dx = [x^{b}]_1^{a}$",
        rf"So $[x^{b}]_1^{a} = {a**b - 1 + error}$.",
    ],
    "logarithm": lambda a, b, c, error: [rf"So $\ln {a} + \ln {b} = \ln {a * b + error}$."],
    "complex": lambda a, b, c, error: [f"So $({a} + {b}i)({c} + i) = {a * c - b + error} + {a + b * c}i$."],
    "units": lambda a, b, c, error: [f"So {a} hours + {b} minutes = {60 * a + b + 3 * error} minutes."],
    "congruence": lambda a, b, c, error: [
        rf"$x + {a} \equiv {a + b} \pmod{{23}}$",
        rf"So $x \equiv {b + error} \pmod{{23}}$.",
    ],
    "angles": lambda a, b, c, error: [
        rf"$\angle PQR = {10 * a}^\circ$ and $\angle PQR + \angle RQS = 180^\circ$.",
        rf"So $\angle SQR = {180 - 10 * a + error}^\circ$.",
    ],
    "segments": lambda a, b, c, error: [f"${a} \\cdot PQ = {a * b}$", f"So $PQ = {b + error}$."],
    "fact in words": lambda a, b, c, error: [f"So {a * b * 7 + error} is divisible by 7."],
}

operand_triples = st.tuples(*[st.integers(2, 9)] * 3)
errors = st.integers(1, 3)
derivations = st.builds(
    lambda kind, operands, error: DERIVATION_BUILDERS[kind](*operands, error),
    st.sampled_from(sorted(DERIVATION_BUILDERS)),
    operand_triples,
    st.integers(0, 2),
)
