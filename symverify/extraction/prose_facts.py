"""Extract decidable facts from prose, such as "91 is prime" and "half of 30 is 12"."""

import re
from collections.abc import Iterator
from functools import cache

from ..syntax import nodes as n
from ..syntax.errors import ParseError
from ..syntax.parser import parse
from .delimited_regions import MathRegion
from .discourse import CONNECTIVES

# Each table maps a phrase template to a formula template. In a phrase, A, B and C are numbers or delimited formulas,
# L is one or a list of them, and E is plain arithmetic.
_PROPERTY_TEMPLATES = {
    "(?:an? )?prime(?: numbers?|s)?": "prime(A)",
    "(?:a )?composite(?: numbers?)?": "composite(A)",
    "(?:an )?even(?: numbers?| integers?)?": "2 ∣ A",
    "(?:an )?odd(?: numbers?| integers?)?": "2 ∤ A",
    "(?:a )?perfect squares?": "square(A)",
    "(?:a )?perfect cubes?": "cube(A)",
    "an integer|a whole number|integers": "integer(A)",
    "(?:evenly )?divisible (?:evenly )?by L|(?:a multiple|multiples) of L": "L ∣ A",
    "(?:an? )?(?:prime )?(?:factor|divisor)s? of B": "A ∣ B",
    "(?:a )?powers? of B": "power(A, B)",
    "(?:an? \\w+ )?(?:less|smaller) than B": "A < B",
    "(?:an? \\w+ )?(?:greater|larger|bigger) than B": "A > B",
    "between B and C": "(A - B)(A - C) ≤ 0",
    "(?:coprime|relatively prime) (?:to|with) B": "gcd(A, B) = 1",
}
_TO_NEAREST_INTEGER = "to the nearest (?:whole number|integer)"
_VALUE_TEMPLATES = {
    "half of A": "A/2",
    "(?:a|one)[ -]third of A": "A/3",
    "(?:a quarter|one[ -](?:quarter|fourth)) of A": "A/4",
    "two[ -]thirds of A": "2*A/3",
    "three[ -](?:quarters|fourths) of A": "3*A/4",
    "twice A": "2*A",
    "increasing A by B ?%": "A*(1 + B/100)",
    "(?:decreasing|reducing) A by B ?%": "A*(1 - B/100)",
    "A ?(?:%|percent) of B": "A*B/100",
    "the sum of A and B": "A + B",
    "the difference between A and B": "|A - B|",
    "the product of A and B": "A*B",
    "the (?:average|mean) of A and B": "(A + B)/2",
    "the square of A|A squared": "A^2",
    "the cube of A|A cubed": "A^3",
    "the square root of A": "sqrt(A)",
    "the cube root of A": "cbrt(A)",
    r"the (?:greatest common (?:divisor|factor)(?: \(\w+\))?|gcd|gcf) of A and B": "gcd(A, B)",
    r"the (?:least common multiple(?: \(lcm\))?|lcm) of A and B": "lcm(A, B)",
    "the remainder (?:when A is|of A) divided by B": "A mod B",
    "the (?:units|ones|last) digit of A": "A mod 10",
    "the sum of the digits (?:of|in) A": "digitsum(A)",
    "the prime factori[sz]ation of A": "A",
    f"rounding A {_TO_NEAREST_INTEGER}|A,? rounded {_TO_NEAREST_INTEGER},?": "floor(A + 1/2)",
    "E": "A",
}
_STATEMENT_TEMPLATES = {
    "A (?P<denied>does not )?divides? B(?: evenly)?": "A ∣ B",
    "A and B are (?P<denied>not )?(?:coprime|relatively prime)": "gcd(A, B) = 1",
    "A (?:leaves|gives|has) a remainder of B when divided by C": "A mod C = B",
    "the (?:positive )?(?:factors|divisors) of A are:? L": "L ∣ A and divisors(A, N)",
    "the prime (?:factors|divisors) of A are:? L": "L ∣ A and prime(L) and primes(A, N)",
    rf"A\.?\s+rounding(?: this| it)? {_TO_NEAREST_INTEGER},? [a-z ]{{1,30}} C(?: [a-z]+)?": "floor(A + 1/2) = C",
    "A has B positive (?:factors|divisors)": "numdivisors(A) = B",
    "the (?:multiplicative )?inverse of A mod(?:ulo)? B is C": "A*C mod B = 1",
    "the derivative of A is B": "d/dx (A) = B",
    "an antiderivative of A is B": "d/dx (B) = A",
}
_FORMULA_PLACEHOLDER = "\x00"  # replaces each character of a delimited formula
_NUMBER = r"(?:-?\$?\d{1,3}(?:,\d{3})+(?:\.\d+)?|-?\$?\d{1,40}(?:\.\d+|/\d+)?)"
_OPERAND = rf"(?:\x00++|{_NUMBER})"
_PATTERN_BY_SLOT = {
    **dict.fromkeys("ABC", f"({_OPERAND})"),
    "L": rf"({_OPERAND}(?:,? (?:and |or )?{_OPERAND}){{0,40}}+)",
    "E": rf"({_NUMBER}(?: ?(?:[+*×÷]| [-x/] |plus|minus|times|divided by|multiplied by) ?{_NUMBER})+)",
}
_CLAUSE_WORDS = f"{CONNECTIVES} since because as that but however now indeed case this result gives".replace(" ", "|")
_CLAUSE_START = (
    rf"(?:^|(?<=[.:;∴] )|(?<=\n)|(?<=\x00 )(?=(?-i:The ))|(?<=\n- )|\b(?:{_CLAUSE_WORDS}),? |\bthe numbers? )\s*"
)
_CLAUSE_END = (
    r"(?=\s*(?:[.;)](?!\d)|,(?! ?(?:and |or )?[\d\x00])|$|\n)"
    r"| (?:so|because|since|we|it|but|(?:and|when) (?![\d\x00])))"
)
_COPULA = r"(?:is|are) (?:indeed |also |all |both |clearly )*(?P<denied>not )?"
_RESULT_START = rf"(?:(?<== )(?={_NUMBER},? (?:which )?is)|(?=\x00+(?:, | \()which))"  # "6 + 1 = 7, which is prime"
_RULES = [
    *(
        (
            f"(?:{_CLAUSE_START}|{_RESULT_START})",
            f"L(?:,? \\(?which)? {_COPULA}(?:{phrase})",
            formula,
            f"{_COPULA}(?:{phrase})",
        )
        for phrase, formula in _PROPERTY_TEMPLATES.items()
    ),
    *(
        (_CLAUSE_START, f"(?:{phrase}) (?:is|equals|is equal to|gives):? C", f"{formula} = C", phrase)
        for phrase, formula in _VALUE_TEMPLATES.items()
    ),
    *((_CLAUSE_START, phrase, formula, phrase) for phrase, formula in _STATEMENT_TEMPLATES.items()),
]
"""Tuples of (prefix pattern, phrase template, formula template, faster prefilter taken from the phrase)."""
_STOP_WORDS = frozenset("the and are has number one two three when with than gives leaves positive common".split())
_FACT_VERB = re.compile(
    r" (?=(?:is|are|equals|gives|leaves|has|divides|does not)\b)"
    r"(?:(?<=[\d\x00%d] )|(?<=[\d\x00%dr], )|(?<=which )|(?<=number )|(?<=integer ))"
)


@cache
def _compile_template(
    phrase: str, prefix: str = "", suffix: str = "", flags: re.RegexFlag = re.IGNORECASE
) -> re.Pattern[str]:
    expanded_phrase = re.sub(r"\b[ABCLE]\b", lambda slot_match: _PATTERN_BY_SLOT[slot_match[0]], phrase)
    return re.compile(f"{prefix}(?P<fact>{expanded_phrase}){suffix}", flags)


@cache
def _index_rules_by_keyword() -> dict[str, list[int]]:
    rule_indices: dict[str, list[int]] = {}
    for index, (*_, prefilter) in enumerate(_RULES):
        for keyword in _extract_keywords(prefilter):
            rule_indices.setdefault(keyword, []).append(index)
    return rule_indices


def _extract_keywords(prefilter: str) -> tuple[str, ...]:
    """Return word stems of which a text must contain at least one for `prefilter` to match."""
    required_text = re.sub(
        r"\(\?:[^()]*\)[?*]|\(\?P[^()]*\)\?|\[\w+\]\w*|\w\?|\\\w", " ", prefilter.removeprefix(_COPULA)
    )
    return tuple(word for word in re.findall(r"[a-z]{3,}|%", required_text) if word not in _STOP_WORDS) or ("",)


def find_prose_facts(text: str, regions: list[MathRegion]) -> Iterator[tuple[n.Span, n.Node]]:
    """Yield the span and formula of each fact that `text` states in prose. `regions` are its delimited formulas."""
    segments, previous_end = [], 0
    for region in regions:
        segments += [text[previous_end : region.start], _FORMULA_PLACEHOLDER * (region.end - region.start)]
        previous_end = region.end
    masked_text = "".join([*segments, text[previous_end:]])
    if not _FACT_VERB.search(masked_text) and "ounding" not in masked_text:
        return
    lowercase_text = masked_text.lower()
    for index in sorted(
        {
            index
            for keyword, indices in _index_rules_by_keyword().items()
            if keyword in lowercase_text
            for index in indices
        }
    ):
        prefix, phrase, formula_template, prefilter = _RULES[index]
        if _compile_template(prefilter, flags=re.NOFLAG).search(lowercase_text):  # much faster than IGNORECASE
            for match in _compile_template(phrase, prefix, _CLAUSE_END).finditer(masked_text):
                if node := _build_fact(text, match, formula_template):
                    yield match.span("fact"), node


def _build_fact(text: str, match: re.Match[str], formula_template: str) -> n.Node | None:
    """Return `formula_template` filled with the operands of `match`, or None if they are invalid or ambiguous."""
    named_groups = match.re.groupindex.values()
    slot_groups = [group for group in range(1, match.re.groups + 1) if group not in named_groups and match[group]]
    slots = sorted(set(re.findall(r"\b[ABCL]\b", formula_template)))
    try:
        values_by_slot = {
            slot: _parse_slot_values(text, match, group) for slot, group in zip(slots, slot_groups, strict=True)
        }
    except ParseError:
        return None

    def fill_template(values: dict[str, n.Node]) -> n.Node:
        return n.rewrite_tree(
            _parse_template(formula_template), lambda subnode: values.get(getattr(subnode, "name", ""), subnode)
        )

    def build_subject_fact(subject: n.Node) -> n.Node:
        bindings = {slot: values[0] for slot, values in values_by_slot.items()} | {"A": subject}
        bindings["N"] = n.Number(str(len(values_by_slot.get("L", ()))))
        instances = tuple(fill_template(bindings | {"L": item}) for item in values_by_slot.get("L", [subject]))
        fact = n.Logic("or" if " or " in match[slot_groups[-1]] else "and", instances)
        return n.Logic("not", (fact,)) if match.groupdict().get("denied") else fact

    if " or " in match[slot_groups[0]] or (len(values_by_slot["A"]) > 1 and " are " not in match["fact"]):
        return None
    fact = n.Logic("and", tuple(map(build_subject_fact, values_by_slot["A"])))
    if formula_template.startswith("d/dx"):  # an ordinary equation, provided that its variable is x
        symbols = {subnode.name for subnode in fact.walk() if isinstance(subnode, n.Symbol)}
        return fact.parts[0].children()[0] if symbols <= {"x", "e"} and "=" not in text[slice(*match.span())] else None
    return fact


_parse_template = cache(parse)


def _parse_slot_values(text: str, match: re.Match[str], group: int) -> list[n.Node]:
    """Return the numbers and formulas in `group` of `match`. An equation is replaced by its last operand."""
    if not _compile_template("L").fullmatch(match[group]):
        return [parse(match[group])]
    values: list[n.Node] = []
    for operand_match in re.compile(_OPERAND).finditer(match.string, *match.span(group)):
        node = parse(text[operand_match.start() : operand_match.end()])
        if isinstance(node, n.Relation) and set(node.signs) == {"="} and node.modulus is None:
            node = node.operands[-1]
        values += node.items if isinstance(node, n.Listing) else [node]
    return values
