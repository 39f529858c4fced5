"""Convert a trainer's completion and data set row to the arguments of the grader."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import UsageError
from ..extraction.chat_markup import ends_with_thinking_tag, remove_thinking_tag
from ..tables.cells import convert_to_builtin, get_cell_text, is_blank, parse_options_cell
from ..tables.columns import (
    GRADE_TABLE_COLUMNS,
    filter_possible_paths,
    find_first_cell,
    normalize_column_name,
    split_column_path,
)
from ..tables.option_indices import convert_index_to_letter, infer_index_base

GOLD_COLUMNS = tuple(GRADE_TABLE_COLUMNS["gold"])
"""The columns that may hold the gold answer, in order of precedence."""

_COLUMN_KEYS = frozenset(
    normalize_column_name(split_column_path(path)[0])
    for field in ("gold", "problem", "options")
    for path in GRADE_TABLE_COLUMNS[field]
)
_SPECIAL_TOKEN = re.compile(r"<[|｜][^<>\n]{1,40}[|｜]>|</?s>|<(?:[be]os|pad|(?:start|end)_of_turn)>")
_END_OF_TURN = re.compile(r"end_?of_?t|end▁of▁s|im_end|eo[st]|/s>|\|(?:end|return)\||pad")
_USER_HEADER = re.compile(
    r"(?:<\|(?:im_start|start|start_header_id)\|>|<start_of_turn>)user\b(?:<\|\w+\|>)?"
    r"|<[|｜][Uu]ser[|｜]>|\[INST\]|(?:^|(?<=\.\s))(?:User|Human):",
    re.MULTILINE,
)
_USER_TURN_END = re.compile(rf"{_SPECIAL_TOKEN.pattern}|\[/INST\]|\bAssistant:|/(?:no_)?think\s*(?=<|\Z)")
_PROMPT_SUFFIX_CHARS = 40


class Sample(NamedTuple):
    """One completion, with what is needed to score it."""

    response: str
    gold: Any
    problem: str
    options: Any
    prompt_opens_thinking: bool = False
    is_truncated: bool = False
    """Whether the trainer's flag or token counts show that generation stopped at a limit."""


def is_sample_column(name: object) -> bool:
    """Return whether a column called `name` may hold the gold, the problem or the options."""
    return normalize_column_name(name) in _COLUMN_KEYS


def require_gold_column(column_names: Iterable[str]) -> None:
    """Raise ValueError unless one of `column_names` may hold the gold."""
    if not filter_possible_paths(GOLD_COLUMNS, tuple(column_names)):
        raise ValueError(f"the data needs a column of gold answers, named one of: {', '.join(GOLD_COLUMNS)}")


def make_sample(completion: Any, row: Mapping[str, Any], is_truncated: bool = False) -> Sample:
    """Return the sample for `completion`, a text or a chat. `row` holds its cells, with the prompt under "prompt"."""
    row = _drop_blank_cells({name: convert_to_builtin(cell) for name, cell in row.items() if is_sample_column(name)})
    _, gold = find_first_cell(row, GOLD_COLUMNS)
    if isinstance(gold, Mapping):  # such as {"target": ...}
        _, gold = find_first_cell(_drop_blank_cells(gold), GOLD_COLUMNS)
    options_column, options = find_first_cell(row, GRADE_TABLE_COLUMNS["options"])
    try:
        options = parse_options_cell(options)
    except UsageError:  # a column of that name with other content must not stop training
        options = None
    try:
        # The gold must not depend on the rest of the batch, and one row cannot show that indices start at 1.
        index_base = infer_index_base([(gold, options)], options_column)
        gold = None if index_base == 1 else convert_index_to_letter(gold, options, index_base)
    except UsageError:
        gold = None
    problem = _extract_user_turn(get_cell_text(find_first_cell(row, GRADE_TABLE_COLUMNS["problem"])[1], "user") or "")
    prompt = row.get("prompt")
    prompt_suffix = get_cell_text(prompt[-1:] if isinstance(prompt, list) else prompt, "assistant")
    prompt_opens_thinking = ends_with_thinking_tag(prompt_suffix or "")
    response = get_cell_text(convert_to_builtin(completion), "assistant") or ""
    return Sample(response, gold, problem, options, prompt_opens_thinking, is_truncated)


def _extract_user_turn(prompt: str) -> str:
    """Return the last user message of a prompt to which a chat template may have been applied."""
    start = max((header.end() for header in _USER_HEADER.finditer(prompt)), default=0)
    turns = _USER_TURN_END.split(remove_thinking_tag(prompt[start:]))
    return next(filter(None, map(str.strip, turns)), "") if start else "\n".join(turns).strip()


def _drop_blank_cells(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: cell for name, cell in row.items() if not is_blank(cell)}


def make_sample_from_query(query: Any, prompt: Any, gold: Any) -> Sample:
    """Return the sample for `query`, which is `prompt` and the response, decoded with their special tokens."""
    prompt = get_cell_text(convert_to_builtin(prompt)) or ""
    response = _SPECIAL_TOKEN.sub(_replace_end_of_turn, _remove_prompt(get_cell_text(query) or "", prompt)).rstrip()
    return make_sample(response, {"gold": gold, "prompt": prompt})


def _replace_end_of_turn(token: re.Match[str]) -> str:
    """Keep the tokens that mark thinking or a box, which the grader reads."""
    return "\n" if _END_OF_TURN.search(token[0]) else token[0]


def _remove_prompt(query: str, prompt: str) -> str:
    """Decoding may have changed the prompt's whitespace and special tokens, so its suffix is matched loosely."""
    if prompt in query:
        return query.partition(prompt)[2] if prompt else query
    suffix = r"\s*".join(map(re.escape, "".join(prompt.split())[-_PROMPT_SUFFIX_CHARS:]))
    end_offsets = (match.end() for match in re.finditer(suffix, query))
    return query[min(end_offsets, key=lambda offset: abs(offset - len(prompt)), default=len(prompt)) :]
