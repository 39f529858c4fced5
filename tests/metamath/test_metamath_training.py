import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from metamath_cases import ENCODER_PARTS, EXAMPLES, PROBLEMS, QUESTIONS, TINY_CONFIG, build_tiny_model

import symverify as sv
from symverify.cli import main
from symverify.errors import UsageError
from symverify.metamath import PRESETS, Config, load, train
from symverify.metamath.training import trainer
from symverify.metamath.training.losses import LOSS_WEIGHTS, Objective
from symverify.metamath.training.plots import plot_losses

torch = pytest.importorskip("torch")
load_file = pytest.importorskip("safetensors.torch").load_file
SHORT_RUN_CONFIG = replace(
    TINY_CONFIG, steps=6, save_every=2, check_every=2, batch=2, accumulation=2, lora_rank=2, sample_every=3
)
VERSION_1_DIRECTORY = Path(__file__).parent / "saved-by-0.2.0"


WORKER_SCRIPT = """
import os, sys
from dataclasses import replace
from metamath_cases import PROBLEMS, TINY_CONFIG
from symverify.metamath import train
from symverify.metamath.training import self_training, trainer
from symverify.problems import Problem

def record_weights(step, model):
    with open(f"{sys.argv[1]}/weights{os.environ['RANK']}", "a") as file:
        print([weight.double().sum().item() for weight in model.parameters()], file=file)

trainer.plot_losses = lambda history, path: path.touch()
chain = "Answer: " + os.environ["RANK"]
self_training.SelfTrainingBuffer.sample_accepted_chains = lambda self, indices, _: [(index, chain) for index in indices]
config = replace(TINY_CONFIG, steps=3, check_every=2, batch=2, accumulation=2, lead_in=0.0)
unlabelled_problems = [Problem(str(root), f"Solve x = {root}") for root in range(4)]
train(PROBLEMS + unlabelled_problems, config, sys.argv[1] + "/out", on_step=record_weights)
"""


@pytest.fixture(scope="module")
def uninterrupted_directory(tmp_path_factory):
    checkpoint_directory = tmp_path_factory.mktemp("run")
    train(PROBLEMS, SHORT_RUN_CONFIG, checkpoint_directory, progress=False)
    return checkpoint_directory


@pytest.fixture
def run_train_command(tmp_path, capsys):
    table_path = tmp_path / "own.jsonl"
    rows = [
        {"question": problem.question, "answer": problem.gold, "equation": problem.equation} for problem in PROBLEMS
    ]
    table_path.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run_command(*arguments):
        exit_status = main(
            [
                "train",
                "table",
                "--data",
                str(table_path),
                "--preset",
                "tiny",
                "--out",
                str(tmp_path / "out"),
                *arguments,
            ]
        )
        return exit_status, capsys.readouterr().err

    return run_command


def test_tiny_preset_fits_small_dataset(run_train_command, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "plot_losses", plot_losses)
    assert run_train_command("--steps", "80", "--set", "check_every=40", "--set", "save_every=80")[0] == 0
    checkpoint_directory = tmp_path / "out"
    assert {path.name for path in checkpoint_directory.iterdir()} == {
        "metamath.json",
        "model.safetensors",
        "losses.json",
        "losses.png",
    }
    assert (checkpoint_directory / "losses.png").read_bytes().startswith(b"\x89PNG")
    for answer, example in zip(load(checkpoint_directory).ask(QUESTIONS), EXAMPLES, strict=True):
        assert answer.text == example.chain
        assert sv.grade(answer.text, example.gold)
        assert (len(answer.chains), len(answer.routing)) == (5, len(answer.text.splitlines()))
        assert answer.prompt_tokens == len(example.question)


def test_interrupted_run_resumes_to_identical_weights(uninterrupted_directory, tmp_path):
    with pytest.raises(SystemExit):
        train(PROBLEMS, SHORT_RUN_CONFIG, tmp_path, progress=False, on_step=lambda step, _: step == 3 and sys.exit())
    assert load(tmp_path).ask(QUESTIONS[:1], k=1, max_new_tokens=2)
    (tmp_path / "progress.safetensors.partial").write_text("truncated")
    completed_steps = []
    train(PROBLEMS, SHORT_RUN_CONFIG, tmp_path, progress=False, on_step=lambda step, _: completed_steps.append(step))
    assert completed_steps == [3, 4, 5, 6]
    assert (tmp_path / "model.safetensors").read_bytes() == (uninterrupted_directory / "model.safetensors").read_bytes()


def test_two_processes_stay_synchronized(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER_SCRIPT)
    launch_command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    process = subprocess.run(
        [*launch_command, tmp_path / "worker.py", tmp_path], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    rank_0_weights, rank_1_weights = ((tmp_path / f"weights{rank}").read_text().splitlines() for rank in (0, 1))
    assert rank_0_weights == rank_1_weights
    assert len(set(rank_0_weights)) == 3
    accepted_rows = (tmp_path / "out/samples.jsonl").read_text().splitlines()
    assert sorted(json.loads(row)["solution"][-1] for row in accepted_rows) == ["0", "0", "1", "1"]
    assert json.loads((tmp_path / "out/metamath.json").read_text())["processes"] == 2


def test_step_applies_loss_weights_and_stage_scaling(monkeypatch):
    accelerator, backward_losses = trainer.create_accelerator(), []
    monkeypatch.setattr(accelerator, "backward", lambda loss: backward_losses.append(loss.item()) or loss.backward())
    tiny_trainer = trainer.Trainer(build_tiny_model(check_every=1), accelerator)
    record = tiny_trainer.run_step(0, 3, EXAMPLES, tiny_trainer.sampler.sample_and_verify_chains(EXAMPLES[:1]))
    assert backward_losses == [
        pytest.approx(math.exp(0.6) * sum(LOSS_WEIGHTS[name] * record[name] for name in LOSS_WEIGHTS), 1e-5)
    ]


@pytest.mark.parametrize(("without", "expects_verification"), [((), True), (("verifier",), False)])
def test_paper_preset_computes_verifier_losses_on_every_step(tmp_path, without, expects_verification):
    paper_settings = {
        name: getattr(PRESETS["paper"], name) for name in ("check_every", "sample_every", "gradient_checkpointing")
    }
    train(
        PROBLEMS,
        replace(TINY_CONFIG, steps=5, without=ENCODER_PARTS + without, **paper_settings),
        tmp_path,
        progress=False,
    )
    history = json.loads((tmp_path / "losses.json").read_text())
    assert [("expression" in record, record["verifier_seconds"] > 0) for record in history] == [
        (expects_verification, expects_verification)
    ] * 5


@pytest.mark.parametrize("run_name", ["finished", "interrupted"])
def test_version_1_checkpoint_loads_completely(run_name):
    """answers.json contains the answers that release 0.2.0 generated with these weights."""
    model, expected_answers = (
        load(VERSION_1_DIRECTORY / run_name),
        json.loads((VERSION_1_DIRECTORY / "answers.json").read_text())[run_name],
    )
    assert json.loads((VERSION_1_DIRECTORY / run_name / "metamath.json").read_text())["format_version"] == 1
    (weights_path,) = (VERSION_1_DIRECTORY / run_name).glob("*.safetensors")
    assert {key for key in load_file(weights_path) if not key.startswith("optimiser.")} == set(model.state_dict())
    for answer, expected in zip(model.ask(QUESTIONS[:2], k=1, max_new_tokens=8), expected_answers, strict=True):
        assert (answer.text, answer.chains[0].confidence) == (
            expected["text"],
            pytest.approx(expected["confidence"], 1e-5),
        )
        assert answer.routing[0] == pytest.approx(expected["routing"][0], 1e-5)


def test_version_1_run_resumes(tmp_path):
    checkpoint_directory, completed_steps = shutil.copytree(VERSION_1_DIRECTORY / "interrupted", tmp_path / "run"), []
    config = Config.from_dict(
        TINY_CONFIG.to_dict() | json.loads((checkpoint_directory / "metamath.json").read_text())["config"]
    )
    for _ in range(2):
        train(
            PROBLEMS, config, checkpoint_directory, progress=False, on_step=lambda step, _: completed_steps.append(step)
        )
    assert (completed_steps, len(json.loads((checkpoint_directory / "losses.json").read_text()))) == ([39, 40], 40)
    actual_weights, expected_weights = (
        load_file(directory / "model.safetensors")
        for directory in (checkpoint_directory, VERSION_1_DIRECTORY / "finished")
    )
    assert all(
        torch.allclose(actual_weights[name], expected_weights[name], atol=2e-3)
        for name in expected_weights
        if "running" not in name
    )


def test_paper_learning_rate_schedule():
    assert [trainer.compute_learning_rate_factor(step, PRESETS["paper"]) for step in (0, 999, 25_500)] == [
        0.001,
        1,
        0.5,
    ]


def test_finished_run_is_preserved_and_different_run_is_rejected(uninterrupted_directory):
    original_mtime = (uninterrupted_directory / "model.safetensors").stat().st_mtime_ns
    train(PROBLEMS, SHORT_RUN_CONFIG, uninterrupted_directory)
    with pytest.raises(UsageError, match="differs in steps, data"):
        train(PROBLEMS[:2], replace(SHORT_RUN_CONFIG, steps=7), uninterrupted_directory)
    assert (uninterrupted_directory / "model.safetensors").stat().st_mtime_ns == original_mtime


def test_directory_with_unrelated_files_is_not_modified(run_train_command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.safetensors").write_text("user data")
    exit_status, stderr = run_train_command()
    assert (exit_status, "contains unrelated files" in stderr) == (2, True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["user data"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--data nowhere.jsonl", "nowhere.jsonl"),
        ("--backbone /no/such/model", "cannot load the model /no/such/model"),
        ("--set backbone.width=1048576", "too little memory"),
        ("--steps 0", "steps must be above 0"),
        ("--set batch=many", "batch must be a whole number"),
        ("--set colour=red", "no setting called colour"),
        ("--set replay=2", "from 0 to 1"),
        ("--set judge=me", "no judge called me"),
        ("--start nowhere", "not a MetaMath checkpoint"),
        ("--worked 0", "nothing to train on"),
        ("--without wheels", "no part called wheels"),
        ("--without synthesiser --without parser", "needed to give an answer"),
    ],
)
def test_usage_errors_are_reported_in_one_line(run_train_command, tmp_path, arguments, expected_message):
    exit_status, stderr = run_train_command(*arguments.split())
    assert exit_status == 2
    assert expected_message in stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_out_of_memory_in_step_is_reported_as_usage_error(run_train_command, monkeypatch):
    monkeypatch.setattr(Objective, "forward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    exit_status, stderr = run_train_command()
    assert (exit_status, "decrease batch" in stderr.splitlines()[-1]) == (2, True)


def test_invalid_checkpoints_are_rejected(uninterrupted_directory, tmp_path):
    metadata = json.loads((uninterrupted_directory / "metamath.json").read_text())
    for file_name, content, expected_message in [
        ("other", "", "not a MetaMath checkpoint"),
        ("metamath.json", "{", "is corrupt"),
        ("metamath.json", json.dumps({**metadata, "format_version": 3}), "format version 3"),
        ("metamath.json", json.dumps(metadata), "no weights yet"),
        ("model.safetensors", "not tensors", "is corrupt"),
    ]:
        (tmp_path / file_name).write_text(content)
        with pytest.raises(UsageError, match=expected_message):
            load(tmp_path)


def test_pretrained_backbone_is_excluded_from_checkpoint(tmp_path):
    synthesiser, trained_models = build_tiny_model().required_synthesiser, []
    for component in (synthesiser.backbone, synthesiser.tokenizer):
        component.save_pretrained(tmp_path / "llama")
    config = replace(SHORT_RUN_CONFIG, steps=2, backbone=replace(TINY_CONFIG.backbone, name=str(tmp_path / "llama")))
    train(PROBLEMS, config, tmp_path / "out", progress=False, on_step=lambda _, model: trained_models.append(model))
    assert b"embed_tokens" not in (tmp_path / "out/model.safetensors").read_bytes()
    trained_chain, loaded_chain = (
        model.ask(QUESTIONS[:1], k=1, max_new_tokens=4)[0].chains[0]
        for model in (trained_models[0], load(tmp_path / "out"))
    )
    assert (loaded_chain.text, loaded_chain.confidence) == (
        trained_chain.text,
        pytest.approx(trained_chain.confidence, 1e-4),
    )
