"""grammars/comat.lark, as llguidance and the GBNF converter read it."""

from importlib.resources import files

import pytest

GRAMMAR = files("symverify.grammars").joinpath("comat.lark").read_text("utf-8")


@pytest.mark.parametrize(("definition_count", "is_allowed"), [(0, False), (1, True), (10, True), (11, False)])
def test_llguidance_enforces_the_repetition_bounds(definition_count, is_allowed):
    llguidance = pytest.importorskip("llguidance")
    grammar = llguidance.LLMatcher.grammar_from_lark(GRAMMAR)
    matcher = llguidance.LLMatcher(llguidance.LLTokenizer("byte"), grammar, log_level=0)
    assert matcher.get_error() == ""
    tokens = list(b"Definitions:\n" + b"- x: apples\n" * definition_count + b"Rules:\n")
    assert (matcher.validate_tokens(tokens) == len(tokens)) == is_allowed


def test_gbnf_keeps_the_repetition_bounds():
    pytest.importorskip("dspy")
    from symverify.programs.adapters.gbnf import convert_lark_to_gbnf

    rules = convert_lark_to_gbnf(GRAMMAR).splitlines()
    assert r'definitions ::= "Definitions:\n" definition{1,10}' in rules
    assert "sum ::= operand (OPERATOR operand){0,9}" in rules
    assert not [rule for rule in rules if "~" in rule]
