"""The registry of public data sets: their file names, columns and record converters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from ..extraction.multiple_choice import map_options_by_letter, split_options
from ..grading.grader import extract_gold_text
from ..tables.cells import decode_cell, parse_options_cell

DatasetRecord = Mapping[str, Any]
ProblemFields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class DatasetSpec:
    """The file names and record format of a published data set."""

    file_patterns: Mapping[str, str]
    """The glob pattern of each split's files."""
    required_columns: tuple[str, ...]
    optional_columns: tuple[str, ...]
    convert_record: Callable[[DatasetRecord], ProblemFields | None]
    """Converts a record to the fields of a `Problem`, or to None if the record is excluded."""
    language: str = "en"
    has_header: bool = True
    signature_columns: tuple[str, ...] = ()
    """The columns that identify a copy, on the hub or in a table, that the standard column names would misread."""
    math_subjects: tuple[str, ...] = ()
    """The endings of the stems of its mathematics files, if it also covers other subjects."""


def _convert_gsm8k(record: DatasetRecord) -> ProblemFields:
    return {"question": record["question"], "gold": extract_gold_text(record["answer"]), "solution": record["answer"]}


def _convert_mgsm(record: DatasetRecord) -> ProblemFields:
    return {
        "question": record["question"],
        "gold": extract_gold_text(record.get("answer_number", record.get("answer"))),
    }


def _convert_aqua(record: DatasetRecord) -> ProblemFields:
    return {
        "question": record["question"],
        "options": map_options_by_letter(parse_options_cell(record["options"])),
        "gold": record["correct"],
        "solution": record.get("rationale"),
    }


def _convert_mmlu_redux(record: DatasetRecord) -> ProblemFields | None:
    if record["error_type"].strip().lower() != "ok":
        return None
    options = dict(zip(ascii_uppercase, map(str, parse_options_cell(record["choices"])), strict=False))
    return {"question": record["question"], "options": options, "gold": list(options)[int(float(record["answer"]))]}


def _convert_olympiadbench(record: DatasetRecord) -> ProblemFields:
    return {
        "question": "\n".join(filter(None, [record.get("context"), record["question"]])),
        "gold": extract_gold_text(_parse_list(record["final_answer"])),
        "solution": next(iter(_parse_list(record.get("solution"))), None),
    }


def _convert_gaokao(record: DatasetRecord) -> ProblemFields:
    question, options = split_options(record["question"])
    return {
        "question": question,
        "options": options,
        "gold": "".join(record["answer"]),
        "solution": record.get("analysis"),
    }


def _convert_math500(record: DatasetRecord) -> ProblemFields:
    return {
        "question": record["problem"],
        "gold": record["answer"],
        "solution": record.get("solution"),
        "difficulty": int(record["level"]) - 1 if record.get("level") else None,
        "knowledge_points": tuple(filter(None, [record.get("subject")])),
    }


def _convert_tal(record: DatasetRecord) -> ProblemFields:
    options = [option for group in record.get("answer_option_list") or () for option in group]
    return {
        "question": record["problem"],
        "options": {option["aoVal"]: option["content"].strip() for option in options},
        "gold": record.get("answer_value"),
        "solution": next(iter(record.get("answer_analysis") or ()), None),
        "difficulty": int(record["difficulty"]),
        "knowledge_points": tuple(record.get("knowledge_point_routes") or ()),
    }


def _convert_svamp(record: DatasetRecord) -> ProblemFields:
    body = record["body"].strip()
    return {
        "question": f"{body}{'' if body.endswith(('.', ',', '?', '!')) else '.'} {record['question']}",
        "gold": _format_number(record["answer"]),
        "equation": record.get("equation"),
    }


def _convert_mawps(record: DatasetRecord) -> ProblemFields:
    return {
        "question": record["sQuestion"],
        "gold": ", ".join(map(_format_number, record["lSolutions"])),
        "equation": "; ".join(record["lEquations"]),
    }


def _parse_list(cell: Any) -> list[Any]:
    """Return `cell` as a list, decoding a list that a CSV file stores as text."""
    if isinstance(cell, str) and cell.startswith(("['", '["')):
        cell = decode_cell(cell)
    return cell if isinstance(cell, list) else [cell] * bool(cell)


def _format_number(value: object) -> str:
    return str(value).strip().removesuffix(".0")


def _make_tal_dataset(prefix: str, language: str) -> DatasetSpec:
    files = {split: f"{prefix}_single_choice_{split}*" for split in ("train", "test")}
    required = ("problem", "difficulty", "answer_option_list", "answer_value")
    return DatasetSpec(
        files,
        required,
        ("answer_analysis", "knowledge_point_routes"),
        _convert_tal,
        language,
        signature_columns=required,
    )


DATASETS = {
    "gsm8k": DatasetSpec({"train": "train.jsonl", "test": "test.jsonl"}, ("question", "answer"), (), _convert_gsm8k),
    "aqua": DatasetSpec(
        {"train": "train.json", "dev": "dev.json", "test": "test.json"},
        ("question", "options", "correct"),
        ("rationale",),
        _convert_aqua,
        signature_columns=("question", "options", "correct", "rationale"),
    ),
    "mmlu-redux": DatasetSpec(
        {"test": "mmlu_*.csv"},
        ("question", "choices", "answer", "error_type"),
        (),
        _convert_mmlu_redux,
        signature_columns=("question", "choices", "answer", "error_type"),
        math_subjects=("abstract_algebra", "mathematics"),
    ),
    "olympiadbench": DatasetSpec(
        {"test": "OE_TO_maths_*.json"},
        ("question", "final_answer"),
        ("context", "solution"),
        _convert_olympiadbench,
        signature_columns=("question", "final_answer", "context", "is_multiple_answer"),
    ),
    "gaokao": DatasetSpec({"test": "*Math*MCQs.json"}, ("question", "answer"), ("analysis",), _convert_gaokao, "zh"),
    "mgsm": DatasetSpec(
        {"test": "mgsm_*.tsv"},
        ("question", "answer"),
        ("answer_number",),
        _convert_mgsm,
        has_header=False,
        signature_columns=("question", "answer_number"),
    ),
    "math500": DatasetSpec(
        {"test": "test.jsonl"}, ("problem", "answer"), ("solution", "level", "subject"), _convert_math500
    ),
    "tal-en": _make_tal_dataset("en", "en"),
    "tal-cn": _make_tal_dataset("ch", "zh"),
    "tal-saq6k-en": DatasetSpec(
        {"test": "TAL-SAQ6K-EN*"}, ("problem", "difficulty"), ("knowledge_point_routes",), _convert_tal
    ),
    "svamp": DatasetSpec(
        {"test": "SVAMP.json"},
        ("body", "question", "answer"),
        ("equation",),
        _convert_svamp,
        signature_columns=("body", "question", "answer"),
    ),
    "mawps": DatasetSpec(
        dict.fromkeys(("train", "test"), "mawps*.json"),
        ("sQuestion", "lEquations", "lSolutions"),
        (),
        _convert_mawps,
        signature_columns=("sQuestion", "lEquations", "lSolutions"),
    ),
}
DATASET_ALIASES = {"tal": "tal-en", "tal-scq5k": "tal-en", "tal-scq5k-en": "tal-en", "tal-scq5k-cn": "tal-cn"}
