"""Format prompts and parse replies as plain-text sections with headings, the CoMAT format that `verify` parses."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import dspy
from dspy.lm15 import Response

from symverify.extraction.answer.markers import find_visible_span
from symverify.extraction.comat import STAGES, split_sections

from .response_metadata import get_truncation_reason

STAGE_BY_FIELD = {"reasoning": "execution"}
"""The verifier's stage name for each DSPy field whose name differs from it."""
_HEADING_SYNONYMS = {
    "Definitions": "variables|quantities|symbols|notation",
    "Rules": "equations?|formulas?|relations(?:hips)?|constraints",
    "Facts": "givens?|given (?:values|information)|known values",
    "Goal": "objective|target|to find",
    "Reasoning": "working|steps|calculations?|step.by.step(?: solution| reasoning)?",
    "Final answer": "(?:final )?result|conclusion|answer",
}
"""Patterns of synonyms that models use for each heading. Outside a reply, they do not indicate the CoMAT format."""
_HEADING_DECORATION = re.compile(
    r"(?m)^(?:\\textbf\{([A-Z][a-zA-Z :]{1,30})\}|([#* ]*)[\u2600-\u27bf\U0001f300-\U0001faff]\ufe0f? )"
)
_INLINE_HEADINGS = {
    "question": "Problem",
    "answer": "Final answer",
    "result": "Result",
    "first_wrong_step": "First wrong step",
}


def get_heading(field_name: str) -> str:
    """Return the section heading for `field_name`, without a colon."""
    return _INLINE_HEADINGS.get(field_name, field_name.strip("_").capitalize())


def format_sections(values: Mapping[str, Any], field_names: Iterable[str]) -> str:
    """Return the non-empty `values` of `field_names` as text, each under its heading."""
    nonempty_names = (name for name in field_names if values.get(name))
    return "\n".join(
        f"{get_heading(name)}:{' ' if name in _INLINE_HEADINGS else chr(10)}{values[name]}" for name in nonempty_names
    )


def parse_sections(reply: str, field_names: Iterable[str]) -> dict[str, str]:
    """Return the text of each of `field_names` in `reply`, or "" for a missing section.

    Text before the first heading fills an empty `reasoning` field or, if that field is not requested, `answer`.
    """
    field_by_stage = {STAGE_BY_FIELD.get(name, name): name for name in field_names}
    visible_text = _HEADING_DECORATION.sub(r"\1\2", reply[slice(*find_visible_span(reply))].rstrip())
    if not field_by_stage.keys() <= set(STAGES):
        return _parse_custom_sections(visible_text, list(field_by_stage.values()))
    preamble, text_by_stage = split_sections(_normalize_headings(visible_text), field_by_stage)
    sections = {name: text_by_stage.get(stage, "") for stage, name in field_by_stage.items()}
    if fallback_field := next((name for name in ("reasoning", "answer") if name in sections), None):
        sections[fallback_field] = sections[fallback_field] or preamble
    return sections


def _normalize_headings(reply: str) -> str:
    """Replace a synonym with each standard heading that `reply` lacks: the first match, or the last for the answer."""
    present_sections = split_sections(reply)[1]
    for stage, (standard_heading, synonym_pattern) in reversed(
        list(zip(STAGES, _HEADING_SYNONYMS.items(), strict=True))
    ):
        matches = [] if stage in present_sections else list(_compile_heading_pattern(synonym_pattern).finditer(reply))
        if matches:
            match = matches[-1 if stage == "answer" else 0]
            reply = f"{reply[: match.start()]}{standard_heading}:{reply[match.end() :]}"
            present_sections = split_sections(reply)[1]  # a lone "Answer:" no longer counts as the reasoning heading
    return reply


def _compile_heading_pattern(title_pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^[- #*]*(?:\d[.)] \**)?({title_pattern})\**(?:[:：]\**|[ \r]*$)", re.IGNORECASE | re.MULTILINE)


def _parse_custom_sections(reply: str, field_names: list[str]) -> dict[str, str]:
    """Parse sections that are not CoMAT stages. Text before the first heading belongs to the first field."""
    field_by_heading = {get_heading(name).lower(): name for name in field_names}
    reply_body = re.split(r"(?<=\S)\s*\n[#* ]*Problem:", reply)[0]  # drop any further problem that the model invents
    preamble, *titles_and_texts = _compile_heading_pattern("|".join(field_by_heading)).split(reply_body)
    sections = {
        field_by_heading[title.lower()]: text.strip()
        for title, text in zip(titles_and_texts[::2], titles_and_texts[1::2], strict=True)
    }
    return dict.fromkeys(field_names, "") | {field_names[0]: preamble.strip()} | sections


class SectionAdapter(dspy.Adapter):
    """A DSPy adapter for plain-text sections. Parsing never fails, so a malformed reply causes no second call."""

    def format_system_message(self, signature: type[dspy.Signature]) -> str:
        """Return the instructions of `signature`, followed by the heading and description of each output field."""
        field_descriptions = (
            f"{get_heading(name)}: {field.json_schema_extra['desc']}" for name, field in signature.output_fields.items()
        )
        return "\n".join([signature.instructions, "Reply under these headings, in this order.", *field_descriptions])

    def format_user_message_content(self, signature: type[dspy.Signature], inputs: dict[str, Any], **_: Any) -> str:
        """Return `inputs` formatted as sections."""
        return format_sections(inputs, signature.input_fields)

    def format_assistant_message_content(
        self, signature: type[dspy.Signature], outputs: dict[str, Any], **_: Any
    ) -> str:
        """Return a demo's `outputs` formatted as sections."""
        return format_sections(outputs, signature.output_fields)

    def parse(self, signature: type[dspy.Signature], completion: str) -> dict[str, Any]:
        """Return the text of each output field in `completion`, or "" for a missing one."""
        return parse_sections(completion, signature.output_fields)

    def _call_postprocess(
        self, signature: type[dspy.Signature], _original_signature: type[dspy.Signature], responses: list[Response]
    ) -> list[dict[str, Any]]:
        """Parse `responses`, including empty ones, which DSPy's implementation rejects.

        The last line of a truncated response is dropped, because it may end in the middle of a number.
        """
        texts = ((response.text or "", get_truncation_reason(response)) for response in responses)
        return [
            self.parse(signature, text.rpartition("\n")[0] if truncation_reason else text)
            for text, truncation_reason in texts
        ]
