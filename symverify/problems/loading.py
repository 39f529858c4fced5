"""Locate and read the files of a data set."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..errors import UsageError, get_error_summary, require_extra
from ..extraction.notation_variants import DECIMAL_COMMA_NOTATION
from ..tables.cells import NumericText
from ..tables.files import get_format_suffix, open_text, translate_io_errors
from ..tables.table import Row, TableReader
from . import custom, synthetic
from .problem import Problem
from .registry import DATASET_ALIASES, DATASETS, DatasetRecord, DatasetSpec, ProblemFields

_FILE_LANGUAGE_PATTERN = re.compile(r"(?:mgsm|maths)_([a-z]{2})(?![a-z])")
_HUB_LANGUAGE_PATTERN = re.compile(r"(?::|_maths_)([a-z]{2})(?:$|_[A-Z])")


def load(
    dataset: str,
    path: str | PathLike[str] | None = None,
    split: str = "test",
    columns: Mapping[str, str] | None = None,
    decimal_comma: bool = False,
    encoding: str | None = None,
) -> list[Problem]:
    """Load the problems of a data set.

    Args:
        dataset: A name in `DATASETS`; "table"; the path of a table; a Hugging Face id, "owner/name" or
            "owner/name:config"; or "generated", optionally with families and levels, as in
            "generated:linear+factorise:0+1".
        path: For a name in `DATASETS`, its file, its directory or the parent of that directory. For "table", the
            table's file.
        split: The split to load, for a data set that has splits.
        columns: The columns of a table that uses non-standard names, as in {"problem": "Task", "gold": "Key"}.
        decimal_comma: Whether golds such as 2,5 and 1.250 mean 2.5 and 1250.
        encoding: The encoding of text files, such as "cp1251". By default it is detected.

    Returns:
        The problems, each with a unique `id`.

    Raises:
        UsageError: If the arguments are inconsistent, or the files cannot be found or read, or hold no problems.
    """
    if dataset.partition(":")[0] == synthetic.GENERATED_DATASET_NAME:
        return synthetic.load_generated_dataset(dataset, split)
    registered_name = next(
        (
            known_name
            for known_name in [*DATASETS, *DATASET_ALIASES]
            if _normalize_text(known_name) == _normalize_text(dataset)
        ),
        None,
    )
    table, convert_row = (
        TableReader(custom.CUSTOM_TABLE_COLUMNS, ["problem"], columns, encoding),
        custom.convert_standard_row if columns else custom.convert_row,
    )
    if path is None and (registered_name or dataset == "table"):
        raise UsageError(f"the data set {dataset} requires a path; pass --data (`path` in Python)")
    if registered_name and columns:
        raise UsageError(f"{dataset} has fixed columns; to specify columns, use the data set “table”")
    if registered_name and path is not None:
        problems = _load_published_dataset(
            DATASET_ALIASES.get(registered_name, registered_name), Path(path), split, encoding
        )
    elif dataset == "table" or Path(dataset).is_file() or (path is not None and Path(path).is_file()):
        file = Path(path or dataset)
        with translate_io_errors(str(file)):
            problems = list(_iter_problems(table.read_file(file), convert_row, str(file), {}))
    elif re.fullmatch(r"[\w.-]+/[\w.-]+(:[\w.-]+)?", dataset) and not Path(dataset).suffix[1:].isalpha():
        language_fields = {"language": match[1]} if (match := _HUB_LANGUAGE_PATTERN.search(dataset)) else {}
        with translate_io_errors(dataset):
            problems = list(
                _iter_problems(
                    table.read_records(_iter_hub_records(dataset, split)), convert_row, dataset, language_fields
                )
            )
    else:
        raise UsageError(
            f"{dataset} is not a file, a Hugging Face id or one of: "
            f"{', '.join([*DATASETS, synthetic.GENERATED_DATASET_NAME])}"
        )
    if not problems:
        raise UsageError(f"{path or dataset}: the data set contains no problems")
    if decimal_comma:
        problems = [
            replace(problem, gold=DECIMAL_COMMA_NOTATION.normalize_text(problem.gold))
            if problem.gold and not isinstance(problem.gold, NumericText)
            else problem
            for problem in problems
        ]
    id_counts = Counter(problem.id for problem in problems)
    return [
        problem if id_counts[problem.id] == 1 else replace(problem, id=f"{problem.id} #{problem_number}")
        for problem_number, problem in enumerate(problems, 1)
    ]


def sample(problems: Sequence[Problem], size: int | None, seed: int = 0) -> list[Problem]:
    """Draw a seeded random sample. For a fixed `seed`, a larger sample contains every smaller one.

    Args:
        problems: The problems to sample from.
        size: The maximum number of problems to draw, or None for all.
        seed: The random seed.

    Returns:
        The sampled problems, in their original order.
    """
    indices = list(range(len(problems)))
    random.Random(seed).shuffle(indices)
    return [problems[index] for index in sorted(indices[:size])]


def _normalize_text(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _load_published_dataset(name: str, path: Path, split: str, encoding: str | None) -> list[Problem]:
    """Return the problems in `split` of the data set `name`. Test questions are removed from the training split."""
    dataset = DATASETS[name]
    if not path.exists():
        raise UsageError(f"{path}: No such file or directory")
    if not path.is_file() and split not in dataset.file_patterns:
        raise UsageError(f"{name} has no {split} split; split must be one of: {', '.join(dataset.file_patterns)}")
    files = [path] if path.is_file() else _find_split_files(name, path, split)
    if not files:
        raise UsageError(f"{path} has no file matching {dataset.file_patterns[split]} for the {split} split of {name}")
    problems = [problem for file in files for problem in _read_dataset_file(dataset, file, encoding)]
    if split != "train":
        return problems
    test_files = [
        file for file in _find_split_files(name, files[0].parent, "test") if not any(map(file.samefile, files))
    ]
    test_questions = {
        _normalize_text(problem.question)
        for file in test_files
        for problem in _read_dataset_file(dataset, file, encoding)
    }
    return [problem for problem in problems if _normalize_text(problem.question) not in test_questions]


def _find_split_files(name: str, directory: Path, split: str) -> list[Path]:
    """Return the files of `split` in `directory`, or else in a subdirectory whose name starts like `name`.

    Other subdirectories are ignored, because several data sets have a test.jsonl.
    """
    named_entries = [
        entry
        for entry in sorted(directory.iterdir())
        if _normalize_text(entry.name).startswith(_normalize_text(name.split("-")[0]))
    ]
    file_groups = (
        sorted(search_directory.glob(DATASETS[name].file_patterns[split]))
        for search_directory in [directory, *filter(Path.is_dir, named_entries)]
    )
    files = next(filter(None, file_groups), [])
    return [file for file in files if file.stem.endswith(DATASETS[name].math_subjects)] or files


def _read_dataset_file(dataset: DatasetSpec, file: Path, encoding: str | None) -> list[Problem]:
    table = TableReader(
        {field: [field] for field in dataset.required_columns + dataset.optional_columns},
        dataset.required_columns,
        None,
        encoding,
    )
    language = (
        match[1] if (match := _FILE_LANGUAGE_PATTERN.match(file.name.removeprefix("OE_TO_"))) else dataset.language
    )

    def convert_row(row: Row) -> ProblemFields | None:
        if row.error:
            raise UsageError(row.error)
        return dataset.convert_record(row.fields)

    def iter_rows() -> Iterator[Row]:
        if dataset.has_header or get_format_suffix(file) != ".tsv":
            yield from table.read_file(file)
        else:
            with open_text(file, encoding) as stream:
                yield from table.read_text(stream, ["\t".join(dataset.required_columns) + "\n"], delimited=True)

    with translate_io_errors(str(file)):
        return list(_iter_problems(iter_rows(), convert_row, str(file), {"language": language}))


def _iter_problems(
    rows: Iterable[Row],
    convert_row: Callable[[Row], ProblemFields | None],
    source_name: str,
    default_fields: ProblemFields,
) -> Iterator[Problem]:
    for row in rows:
        try:
            fields = convert_row(row)
        except UsageError as error:
            raise UsageError(f"{source_name}, {row.location}: {error}") from None
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise UsageError(
                f"{source_name}, {row.location}: the record does not match the data set's schema "
                f"({get_error_summary(error)})"
            ) from None
        if fields and (question := str(fields["question"] or "").strip()):
            # A gold that is stored as a number keeps its type, so that `decimal_comma` leaves its point alone.
            gold = row.gold if isinstance(row.gold, NumericText) and row.gold == fields["gold"] else fields["gold"]
            fields.update(question=question, gold=gold or None)
            yield Problem(**{"id": f"{Path(source_name).stem} {row.location}", **default_fields, **fields})
        elif fields and fields["gold"]:
            raise UsageError(f"{source_name}, {row.location}: the record has a gold but no question")


def _iter_hub_records(dataset: str, split: str) -> Iterator[DatasetRecord]:
    require_extra("hub")
    import datasets

    name, _, config = dataset.partition(":")
    try:
        rows = datasets.load_dataset(name, config or None, split=split)
    except (OSError, ValueError) as error:
        raise UsageError(f"{dataset}: {get_error_summary(error)}") from None
    class_labels = {
        column: feature for column, feature in rows.features.items() if isinstance(feature, datasets.ClassLabel)
    }
    for row in rows:
        yield row | {column: feature.int2str(row[column]) for column, feature in class_labels.items()}
