"""DSPy signatures: the input and output fields of each model call. Their docstrings are prompts."""

from collections.abc import Iterable

import dspy

CONVERSION_SECTIONS = ("definitions", "rules", "facts", "goal")
"""The section names of the four symbolic conversion steps, which the paper numbers 1 to 4."""


class DefineQuantities(dspy.Signature):
    """Name the quantities in a mathematics problem."""

    question: str = dspy.InputField()
    definitions: str = dspy.OutputField(desc="a name for each quantity, and what it means, one to a line")


class TranslateRules(dspy.Signature):
    """Turn the relations in a mathematics problem into formulas."""

    question: str = dspy.InputField()
    rules: str = dspy.OutputField(desc="formulas that relate those names, one to a line")


class StateFacts(dspy.Signature):
    """State what a mathematics problem gives."""

    question: str = dspy.InputField()
    facts: str = dspy.OutputField(desc="each value that the problem gives, as a formula, one to a line")


class StateGoal(dspy.Signature):
    """State what a mathematics problem asks for."""

    question: str = dspy.InputField()
    goal: str = dspy.OutputField(desc="the word Find, then the name of what is asked for")


class ExecuteReasoning(dspy.Signature):
    """Solve a mathematics problem step by step."""

    question: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="the working, one step to a line, with each calculation as an equation")


class StateAnswer(dspy.Signature):
    """Answer a mathematics problem."""

    question: str = dspy.InputField()
    answer: str = dspy.OutputField(desc="the answer alone")


class MatchOption(dspy.Signature):
    """A problem has been solved. Pick the option that is closest in meaning to the result. Do not solve it again."""

    question: str = dspy.InputField()
    result: str = dspy.InputField()
    answer: str = dspy.OutputField(desc="that option, copied exactly")


_SECTION_SIGNATURES = (DefineQuantities, TranslateRules, StateFacts, StateGoal, ExecuteReasoning, StateAnswer)
_OUTPUT_FIELDS = {name: field for signature in _SECTION_SIGNATURES for name, field in signature.output_fields.items()}
SECTION_NAMES = tuple(_OUTPUT_FIELDS)


def build_signature(
    instructions: str, output_names: Iterable[str], extra_input_names: Iterable[str] = ()
) -> type[dspy.Signature]:
    """Return a signature with the inputs `question` and `extra_input_names`, and the sections `output_names`."""
    inputs = {name: (str, dspy.InputField()) for name in ("question", *extra_input_names)}
    outputs = {
        name: (str, dspy.OutputField(desc=_OUTPUT_FIELDS[name].json_schema_extra["desc"])) for name in output_names
    }
    signature: type[dspy.Signature] = dspy.Signature(inputs | outputs, instructions)
    return signature
