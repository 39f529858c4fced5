"""Support for a user's DSPy module: call it, sample it, pass it feedback and interpret its prediction."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dspy
from dspy.adapters.utils import _get_adapter as default_adapter

from symverify.tables.columns import PROBLEM_TABLE_COLUMNS

from ..adapters.sections import SectionAdapter
from ..async_support import run_in_thread
from .option_matching import resolve_options
from .stage import SAMPLING_TEMPERATURE, Stage, can_set_temperature

_RESULT_WORDS = frozenset({"result", "final", "value", "output", "prediction"})
_AUXILIARY_WORDS = frozenset(
    "confidence certainty probability score explanation rationale reasoning unit units notes".split()
)


def get_field_value(values: dspy.Example | Mapping[str, Any], column_kind: str) -> Any:
    """Return the first non-empty entry of `values` under a column name accepted for `column_kind`, or None."""
    return next(
        (values[name] for name in PROBLEM_TABLE_COLUMNS[column_kind] if values.get(name) not in (None, "")), None
    )


def _rank_answer_field(field_name: str) -> tuple[bool, ...]:
    """Return a sort key that is greater the more likely `field_name` is to hold the final answer."""
    words = set(field_name.lower().split("_"))
    is_auxiliary = not words.isdisjoint(_AUXILIARY_WORDS)
    return not is_auxiliary, field_name == "answer", "answer" in field_name, not words.isdisjoint(_RESULT_WORDS)


def extract_sections(prediction: dspy.Example | str) -> dict[str, str]:
    """Return the `answer` and `reasoning` sections of `prediction`, omitting either if it is absent.

    The answer is the field with the most answer-like name, the last on a tie. The reasoning is the text of the other
    fields.
    """
    if not isinstance(prediction, dspy.Example):
        return {"reasoning": str(prediction)}
    fields = {name: value for name, value in prediction.items() if value is not None}
    answer_field = max(reversed(fields), key=_rank_answer_field, default="")
    other_values = (
        value if isinstance(value, list) else [value] for name, value in fields.items() if name != answer_field
    )
    reasoning_lines = [str(line) for items in other_values for line in items if isinstance(line, str | dspy.Reasoning)]
    answer_value = fields.get(answer_field, "")
    answer_text = (
        ", ".join(map(str, answer_value)) if isinstance(answer_value, list | tuple | set) else str(answer_value)
    )
    if "\n" in answer_text.strip():  # the field holds a full solution
        return {"reasoning": "\n".join([*reasoning_lines, answer_text])}
    return {"answer": answer_text} | ({"reasoning": "\n".join(reasoning_lines)} if reasoning_lines else {})


@dataclass(frozen=True, slots=True)
class ProgramCall:
    """The arguments of one program call, which are forwarded unchanged."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def question_and_options(self) -> tuple[str, dict[str, str]]:
        """The question and its options by letter, inferred from the arguments."""
        string_arguments = (value for value in (*self.args, *self.kwargs.values()) if isinstance(value, str))
        positional_options = (value for value in self.args[1:2] if isinstance(value, list | tuple | dict))
        question = get_field_value(self.kwargs, "problem") or next(string_arguments, "")
        return resolve_options(str(question), get_field_value(self.kwargs, "options") or next(positional_options, None))

    def invoke_program(self, program: dspy.Module) -> Any:
        """Call `program` with these arguments and return its result, blocking on `acall` if it is async-only."""
        if hasattr(type(program), "forward") or not hasattr(program, "aforward"):
            return program(*self.args, **self.kwargs)
        coroutine, loop = program.acall(*self.args, **self.kwargs), dspy.settings.get("loop")
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result() if loop else asyncio.run(coroutine)


def _is_builtin_program(program: dspy.Module) -> bool:
    return {type(predictor) for predictor in program.predictors()} == {Stage}


@contextmanager
def configure_sample(program: dspy.Module, sample_index: int) -> Iterator[dspy.Module]:
    """Yield `program`, or a copy of it, configured for sample `sample_index`. Sample 0 keeps the model's settings."""

    def copy_lm_for_sample(lm: dspy.BaseLM | None) -> dspy.BaseLM | None:
        if lm is None:
            return None
        needs_temperature = can_set_temperature(lm) and not lm.kwargs.get("temperature")
        return lm.copy(rollout_id=sample_index, **({"temperature": SAMPLING_TEMPERATURE} if needs_temperature else {}))

    if not sample_index or _is_builtin_program(program):
        with dspy.context(sample=sample_index):
            yield program
        return
    sample_program = program.deepcopy() if any(predictor.lm for predictor in program.predictors()) else program
    for predictor in sample_program.predictors() if sample_program is not program else ():
        predictor.lm = copy_lm_for_sample(predictor.lm)
    with dspy.context(lm=copy_lm_for_sample(dspy.settings.lm)):
        yield sample_program
    originals = dict(zip(map(id, sample_program.predictors()), program.predictors(), strict=True))
    dspy.settings.trace[:] = [
        (originals.get(id(predictor_copy), predictor_copy), *call_data)
        for predictor_copy, *call_data in dspy.settings.trace
    ]


class FeedbackAdapter(dspy.Adapter):
    """A DSPy adapter that passes `findings` to each predictor of a program as an additional input field."""

    def __init__(self, program: dspy.Module, findings: str) -> None:
        super().__init__()
        self.findings = findings
        self._wrapped_adapter = dspy.settings.adapter or (
            SectionAdapter() if _is_builtin_program(program) else default_adapter()
        )

    def __call__(self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: dict[str, Any]) -> Any:
        extended_signature = signature.append(
            "findings_", dspy.InputField(desc="faults in an earlier attempt, to be avoided")
        )
        return self._wrapped_adapter(lm, lm_kwargs, extended_signature, demos, inputs | {"findings_": self.findings})

    async def acall(self, *args: Any, **kwargs: Any) -> Any:
        """Run `__call__` in a thread and return its result."""
        return await run_in_thread(self, *args, **kwargs)
