import json

import pyarrow
import pyarrow.parquet
import pytest

from symverify.errors import UsageError
from symverify.problems import load, sample


def make_tal_line(question):
    options = [[{"aoVal": "A", "content": "$$1$$ "}], [{"aoVal": "B", "content": "$$2$$ "}]]
    fields = {"difficulty": "3", "answer_option_list": options, "answer_analysis": None, "answer_value": "B"}
    return json.dumps({"problem": question, "knowledge_point_routes": ["Sums->Small"], **fields})


PUBLISHED_FILES = {
    "gsm8k": ("gsm8k/test.jsonl", '{"question": "Sum?", "answer": "1+1=<<1+1=2>>2\\n#### 2"}', "2", {}),
    "math500": ("math500/test.jsonl", '{"problem": "Sum?", "answer": "\\\\sqrt{4}", "level": 1}', "\\sqrt{4}", {}),
    "AQuA": (
        "aqua/test.json",
        '{"question": "Sum?", "options": ["A)1", "B)2"], "correct": "B"}',
        "B",
        {"A": "1", "B": "2"},
    ),
    "MMLU-Redux": (
        "mmlu_redux/mmlu_sums.csv",
        "question,choices,answer,error_type\nSum?,\"['1', '2']\",1,Ok\nBad?,\"['1', '2']\",0,Wrong Groundtruth",
        "B",
        {"A": "1", "B": "2"},
    ),
    "olympiadbench": (
        "olympiadbench/OE_TO_maths_zh_COMP.json",
        '[{"question": "Sum?", "final_answer": ["2"]}]',
        "2",
        {},
    ),
    "gaokao": (
        "gaokao/2023_Math_MCQs.json",
        '{"keywords": "", "example": [{"question": "Sum?\\nA. 1\\nB. 2\\nC. 3", "answer": ["B"]}]}',
        "B",
        {"A": "1", "B": "2", "C": "3"},
    ),
    "mgsm": ("mgsm/mgsm_sw.tsv", "Sum?\t2,000\n", "2,000", {}),
    "tal": ("tal_scq5k/en_single_choice_test_2K.jsonl", make_tal_line("Sum?"), "B", {"A": "$$1$$", "B": "$$2$$"}),
    "svamp": ("svamp/SVAMP.json", '[{"Body": "One and one", "Question": "Sum?", "Answer": 2.0}]', "2", {}),
    "mawps": (
        "mawps/mawps_source.json",
        '[{"sQuestion": " Sum?", "lEquations": ["x=1+1"], "lSolutions": [2.0]}]',
        "2",
        {},
    ),
}


@pytest.fixture
def data_directory(tmp_path):
    for name, text, *_ in PUBLISHED_FILES.values():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text, "utf-8-sig")
    return tmp_path


@pytest.mark.parametrize("dataset", PUBLISHED_FILES)
def test_published_file_loads_from_file_directory_or_parent(data_directory, dataset):
    name, _, gold, options = PUBLISHED_FILES[dataset]
    for path in (data_directory, (data_directory / name).parent, data_directory / name):
        (problem,) = load(dataset, path)
        assert (problem.question[-4:], problem.gold, problem.options) == ("Sum?", gold, options)
    assert problem.language == {"mgsm": "sw", "gaokao": "zh", "olympiadbench": "zh"}.get(dataset, "en")


def test_training_split_excludes_test_questions(data_directory):
    (data_directory / "tal_scq5k/en_single_choice_train_3K.jsonl").write_text(
        "\n".join(map(make_tal_line, ["sum? ", "Product?"]))
    )
    (problem,) = load("tal-en", data_directory, "train")
    assert (problem.question, problem.difficulty, problem.knowledge_points) == ("Product?", 3, ("Sums->Small",))


def test_custom_table_loads_with_column_overrides(tmp_path):
    (tmp_path / "p.csv").write_text('Week 1\n\nID;Task;Key;Choices\n7;Sum?;2;"[1, 2]"\n;;;\n7;Half?;0,5;\n;Why?;;\n')
    problems = load(str(tmp_path / "p.csv"), columns={"problem": "task", "gold": "key"})
    assert [(problem.prompt, problem.gold) for problem in problems] == [
        ("Sum?\n(A) 1\n(B) 2", "B"),
        ("Half?", "0,5"),
        ("Why?", None),
    ]
    assert len({problem.id for problem in problems}) == 3


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("gsm8k", None), "--data"),
        (("gsm8k", "nowhere"), "No such file"),
        (("gsm8k", "svamp"), "no file matching test.jsonl"),
        (("svamp", ".", "train"), "no train split"),
        (("gsm8k", "svamp/SVAMP.json", "test", {"gold": "Answer"}), "fixed columns"),
        (("aqua", "gsm8k/test.jsonl"), "options"),
        (("gsm9k", "."), "one of: gsm8k"),
    ],
)
def test_invalid_arguments_raise_with_cause(data_directory, monkeypatch, arguments, expected_message):
    monkeypatch.chdir(data_directory)
    with pytest.raises(UsageError, match=expected_message):
        load(*arguments)


HUB_COPIES = [
    (
        {"ID": "c-1", "Body": "One and one.", "Question": "Sum?", "Equation": "1+1", "Answer": "2"},
        "One and one. Sum?",
        "2",
    ),
    ({"question": "Sum?", "answer": None, "answer_number": 2, "equation_solution": None}, "Sum?", "2"),
    ({"question": "Sum?", "options": ["A)1", "B)2"], "rationale": "1+1=2", "correct": "B"}, "Sum?", "B"),
    ({"question": "Sum?", "choices": ["1", "2"], "answer": 1, "error_type": "ok"}, "Sum?", "B"),
    ({"question": "Sum?", "subject": "sums", "choices": ["1", "2"], "answer": 1}, "Sum?", "B"),
    ({"question": "Sum?", "context": "1, 1.", "final_answer": ["2"], "is_multiple_answer": False}, "1, 1.\nSum?", "2"),
    ({"problem": "Sum?", "solution": r"So \boxed{2}", "answer": "2", "level": 1, "unique_id": "a"}, "Sum?", "2"),
    (json.loads(make_tal_line("Sum?")), "Sum?", "B"),
]


@pytest.mark.parametrize(("record", "question", "gold"), HUB_COPIES)
def test_hub_copy_is_detected_by_columns(tmp_path, record, question, gold):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), tmp_path / "test.parquet")
    assert [(problem.question, problem.gold) for problem in load(str(tmp_path / "test.parquet"))] == [(question, gold)]


def test_mmlu_redux_directory_loads_only_math_subjects(tmp_path):
    for subject in ("abstract_algebra", "college_mathematics", "virology"):
        text = f"question,choices,answer,error_type\n{subject}’s sum?,\"['1', '2']\",1,ok\n"
        (tmp_path / f"mmlu_{subject}.csv").write_text(text, "utf-8" if "algebra" in subject else "cp1252")
    assert [problem.question for problem in load("mmlu-redux", tmp_path)] == [
        "abstract_algebra’s sum?",
        "college_mathematics’s sum?",
    ]
    assert len(load("mmlu-redux", tmp_path / "mmlu_virology.csv")) == 1


def test_question_named_sum_is_not_a_totals_row(tmp_path):
    (tmp_path / "p.csv").write_text("question,answer\nOne?,1\nTwo?,2\nSum,5\nTotal,8\n")
    assert [problem.question for problem in load(str(tmp_path / "p.csv"))] == ["One?", "Two?", "Sum"]


def test_hugging_face_dataset_loads_class_labels(tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    rows = datasets.Dataset.from_list([{"question": "Sum?", "choices": ["1", "2"], "answer": 1}])
    rows.cast_column("answer", datasets.ClassLabel(names=["A", "B"])).to_parquet("owner/sums/test.parquet")
    assert [(problem.question, problem.gold) for problem in load("owner/sums")] == [("Sum?", "B")]


def test_larger_sample_contains_smaller_sample():
    small_sample, large_sample = sample(range(100), 5), sample(range(100), 20)
    assert set(small_sample) < set(large_sample) and large_sample == sorted(large_sample) != list(range(20))


@pytest.mark.parametrize(
    ("dataset", "name", "header"), [("table", "a.tsv", "question\tanswer\n"), ("mgsm", "mgsm_ru.tsv", "")]
)
def test_load_accepts_encoding(tmp_path, dataset, name, header):
    (tmp_path / name).write_text(f"{header}Сколько будет 2 + 2?\t4\n", "cp1251")
    with pytest.raises(UsageError, match="--encoding"):
        load(dataset, tmp_path / name)
    assert load(dataset, tmp_path / name, encoding="cp1251")[0].question == "Сколько будет 2 + 2?"


def test_decimal_comma_does_not_change_a_gold_that_is_stored_as_a_number(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"question": "a", "answer": 1.125}\n{"question": "b", "answer": "1.125"}\n')
    assert [problem.gold for problem in load(str(tmp_path / "a.jsonl"), decimal_comma=True)] == ["1.125", "1,125"]
