"""Locate the user-visible part of a response, excluding thinking, tool calls and hallucinated turns."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..syntax.nodes import Span
from ..syntax.vocabulary import normalize_characters

# Tags of other model families and their standard equivalents, of equal length so that offsets are preserved.
# Each key is a prefilter substring; a single character is the fastest to search for.
_TAG_REPLACEMENTS = {
    "K": {"[THINK]": "<think>", "[/THINK]": "</think>"},  # Mistral
    "◁": {"◁think▷": "<think>", "◁/think▷": "</think>"},  # Kimi
    "|": {"<|begin_of_box|>": "         \\boxed{", "<|end_of_box|>": "}             "},  # GLM
    "assistantfinal": {"assistantfinal": "      </think>"},  # gpt-oss, with its special tokens stripped
}
_THINKING = r"(?:\w+:)?(?:think|thinking|thought|scratchpad|reasoning)"
_CONTROL_TAG = re.compile(
    rf"""<(?: (?P<opens>{_THINKING}>|\|(?:begin_of_thought|START_THINKING)\|>|\|channel\|>(?:analysis|commentary)
            |\|channel>thought)
        | (?P<closes>/{_THINKING}>|\|(?:end_of_thought|END_THINKING)\|>|\|channel\|>final(?:<\|message\|>)?|channel\|>)
        | (?P<ends>\|(?:im_start|im_end|endoftext|end_of_text|eot_id|return|end_of_solution|END_RESPONSE|user)\|>
            |\|end\|>(?!<\|start\|>assistant)|/s>|end_of_turn>|eo[as]>|[|｜]end▁of▁sentence[|｜]>) )""",
    re.VERBOSE | re.IGNORECASE,
)
_BARE_ANALYSIS = re.compile(r"analysis(?=[A-Z\d])")
_TRAILING_THINKING_TAG = re.compile(r"(?:<think>|\[THINK\]|<\|channel\|>analysis<\|message\|>)\s*\Z")
_TURN_HEADER = r"(?:<\|im_end\|>\s{0,4})?(?:(?:<\|im_start\|>)?(?:user|tool|assistant)\n)?"
_TOOL_TAG_NAMES = r"tool_\w+|function_(?:results?|calls?)|interpreter|observation|information|llm-code(?:-output)?"
_TAGGED_TOOL_BLOCKS = [
    (re.compile(prefilter), re.compile(pattern, re.DOTALL))
    for prefilter, pattern in (
        (rf"<(?:{_TOOL_TAG_NAMES})>", rf"{_TURN_HEADER}<({_TOOL_TAG_NAMES})>.*?(?:</\1>\s{{0,4}}{_TURN_HEADER}|\Z)"),
        (r"<\|start\|>", r"<\|start\|>(?:functions|python|browser).*?(?:<\|end\|>|\Z)"),
    )
]
_FENCED_TOOL_BLOCK = re.compile(r"```(?:output|python|py|tool_\w+)\b[^`]*+.*?(?:```|\Z)", re.DOTALL)
_MISTRAL_TOOL_BLOCK = re.compile(r"\[TOOL_RESULTS\].*?(?:\[/TOOL_RESULTS\]|\Z)", re.DOTALL)
_REACT_TOOL_BLOCK = re.compile(r"(?m)^Action(?: \d+)?:.*\n(?:Action Input:.*\n)?\n?Observation(?: \d+)?:\s*.*")
# The first alternative matches GSM8K's calculator annotations.
_IGNORED_MARKUP = re.compile(r"<(?:<[^<>\n]*>>|eoe>|\|(?:begin_of_solution|START_RESPONSE)\|>)")
_NEXT_QUESTION = re.compile(
    r"""\n(?:\n?[ \t\#*\[【]{0,8}+(?=[NAQPEHUI问题])(?:(?:New|Next|Another)\ )?
        (?:(?:Q|Question|Problem|Exercise|Human|User|USER|Instruction|Input|问题?|题目)(?:\ ?\d{1,3})?[*]{0,2}[:\]】]
          |(?:Question|Problem|Exercise)(?:\ \d{1,3})?[*.]{0,3}\n)
    | \n?(?:(?:Now|Next),?\ (?:you\ )?(?:try|solve)|Try|Here(?:'s|\ is))
        \ (?:this|another|a\ (?:new|similar))\ (?:one|problem|question|exercise)\b
    | \n(?P<unmarked>[A-Z][^\n?]{20,600}+\?)[ \t]*\n)""",
    re.VERBOSE,
)
_SELF_QUESTION_CUE = re.compile(r"(?i)\b(?:wait|but|hmm|so|now|then|next|I|we|me|this|that|check|correct|right|sure)\b")
_REASONING_CUE = re.compile(r"(?i)\b(?:wait|hmm|maybe|perhaps|let me|let's|what (?:if|about)|(?:did|do|am|have) I)\b")
_OPEN_QUESTION = re.compile(r"(?i)\b(?:how|what|which|who|when)\b")


class ThinkingBlock(NamedTuple):
    """The character range of one block of thinking, including its tags."""

    start: int
    end: int
    has_opening_tag: bool
    has_closing_tag: bool


def _blank_match(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _blank_tool_blocks(response: str) -> str:
    for prefilter, pattern in _TAGGED_TOOL_BLOCKS if "<" in response else ():
        response = pattern.sub(_blank_match, response) if prefilter.search(response) else response
    response = _FENCED_TOOL_BLOCK.sub(_blank_match, response) if "`" in response else response
    response = _REACT_TOOL_BLOCK.sub(_blank_match, response) if "Observation" in response else response
    return _MISTRAL_TOOL_BLOCK.sub(_blank_match, response) if "U" in response else response


def _normalize_tags(response: str) -> str:
    for prefilter, replacements in _TAG_REPLACEMENTS.items():
        for tag, standard_tag in replacements.items() if prefilter in response else ():
            response = response.replace(tag, standard_tag)
    return "<think> " + response[8:] if _BARE_ANALYSIS.match(response) else response


def _scan_control_tags(text: str, starts_in_thinking: bool) -> tuple[list[ThinkingBlock], Span]:
    """Return the blocks of thinking in the first turn of `text`, and the visible span after the last closed block."""
    blocks: list[ThinkingBlock] = []
    visible_start, block_start, is_open, has_opening_tag = 0, 0, starts_in_thinking, False
    for tag_match in _CONTROL_TAG.finditer(text) if "<" in text else ():
        if tag_match.lastgroup == "closes":
            blocks.append(ThinkingBlock(block_start, tag_match.end(), has_opening_tag, True))
            visible_start = block_start = tag_match.end()
            is_open = has_opening_tag = False
        elif not is_open and tag_match.lastgroup == "opens":
            block_start, is_open, has_opening_tag = tag_match.start(), True, True
        elif not is_open and tag_match.start() > visible_start:  # the end of the turn
            return blocks, (visible_start, tag_match.start())
    if is_open:
        blocks.append(ThinkingBlock(block_start, len(text), has_opening_tag, False))
    return blocks, (visible_start, block_start if is_open else len(text))


def find_visible_span(response: str) -> Span:
    """Return the span of `response` that follows its thinking and precedes the end of its turn."""
    return _scan_control_tags(_normalize_tags(_blank_tool_blocks(response)), starts_in_thinking=False)[1]


def ends_with_thinking_tag(prompt: str) -> bool:
    """Return whether `prompt` ends with a tag that opens the response's thinking."""
    return prompt.endswith((">", "]", "\n", " ")) and bool(_TRAILING_THINKING_TAG.search(prompt[-200:]))


def remove_thinking_tag(prompt: str) -> str:
    """Return `prompt` without the tag at its end that opens the response's thinking."""
    return _TRAILING_THINKING_TAG.sub("", prompt) if ends_with_thinking_tag(prompt) else prompt


def find_thinking_blocks(response: str, prompt: str = "") -> list[ThinkingBlock]:
    """Return the blocks of thinking in `response`, in order.

    A closing tag without an opening tag ends a block that starts after the previous block, or at offset 0. A block
    without a closing tag extends to the end of `response`. `prompt` may open the first block.
    """
    text = _normalize_tags(_blank_tool_blocks(response))
    return _scan_control_tags(text, ends_with_thinking_tag(prompt))[0]


def strip_chat_markup(response: str, problem: str = "") -> tuple[str, int]:
    """Return `response` up to the end of its turn with tool blocks blanked, and the offset where its thinking ends.

    `problem` may end with the tag that opens the thinking.
    """
    text = _normalize_tags(_blank_tool_blocks(response))
    _, (start, end) = _scan_control_tags(text, ends_with_thinking_tag(problem))
    text = normalize_characters(text[:end])
    return _IGNORED_MARKUP.sub(_blank_match, text) if "<" in text else text, start


def iter_new_question_offsets(text: str, start: int, problem: str) -> Iterator[int]:
    """Yield each offset after `start` at which a question other than `problem` may begin.

    This happens when a model continues the pattern of a few-shot prompt. A response that opens with a question of its
    own is decomposing the problem, and yields nothing.
    """
    if not _NEXT_QUESTION.search(text, start):
        return
    opening_match = _NEXT_QUESTION.match("\n" + text[start : start + 100].lstrip())
    problem_prefix = problem.strip()[:40]
    if (
        opening_match
        and not opening_match["unmarked"]
        and problem_prefix
        and problem_prefix not in text[start : start + 200]
    ):
        return
    for match in _NEXT_QUESTION.finditer(text, start):
        question_text = text[match.end() : match.end() + 200] if not match["unmarked"] else match["unmarked"]
        if match["unmarked"] and not (problem and _is_new_problem(question_text, problem + text[: match.start()])):
            return
        if not (problem_prefix and problem_prefix in question_text):
            yield match.start()


def _is_new_problem(paragraph: str, preceding_text: str) -> bool:
    """Return whether `paragraph`, which ends in a question, poses a new problem and does not continue the reasoning."""
    numbers = set(re.findall(r"\d+", paragraph))
    preceding_numbers = re.findall(r"\d+", preceding_text)
    new_numbers = numbers - set(preceding_numbers)
    reuses_result = any(len(number) > 1 and number in numbers for number in preceding_numbers[-1:])
    sentences = paragraph.split(". ")
    return (
        2 * len(new_numbers) >= len(numbers) > 0
        and not reuses_result
        and not _SELF_QUESTION_CUE.search(sentences[0])
        and not _REASONING_CUE.search(paragraph)
        and bool(_OPEN_QUESTION.search(sentences[-1]))
    )
