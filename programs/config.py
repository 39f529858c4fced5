"""Program configuration, and the JSON file that stores it with the optimised instructions and demos."""

import json
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import dspy

from symverify.errors import UsageError, get_error_summary
from symverify.tables.files import translate_io_errors
from symverify.utils.atomic_io import write_json

from .judges.answer_judge import AnswerJudge
from .judges.critic import Critic
from .judges.second_opinion import SecondOpinion
from .signatures import CONVERSION_SECTIONS
from .solvers.baselines import ChainOfThought, Direct, Faithful
from .solvers.comat import CoMAT
from .solvers.repair import Repair
from .solvers.self_consistency import Sample

FORMAT_VERSION = 1
_BASELINES: dict[str, type[dspy.Module]] = {"cot": ChainOfThought, "direct": Direct, "faithful": Faithful}
PROGRAM_NAMES = ("comat", "comat-two-stage", *_BASELINES)
JUDGE_CLASSES: dict[str, type[dspy.Module]] = {
    "critic": Critic,
    "second-opinion": SecondOpinion,
    "answers": AnswerJudge,
}


@dataclass(frozen=True, slots=True)
class ProgramConfig:
    """The settings from which a built-in program is constructed. The field names are keys of saved files.

    Attributes:
        program: One of `PROGRAM_NAMES`.
        steps: The CoMAT conversion steps to include, numbered 1 to 4.
        constrain: Whether to constrain decoding to grammars/comat.lark.
        repair: The maximum number of repair rounds.
        k: The number of samples.
    """

    program: str = "comat"
    steps: tuple[int, ...] = (1, 2, 3, 4)
    constrain: bool = False
    repair: int = 0
    k: int = 1

    def build_program(self, predictor_state: dict[str, Any] | None = None) -> dspy.Module:
        """Construct the program.

        Args:
            predictor_state: The result of `dump_predictor_state` for a program with the same stages.

        Returns:
            The program, wrapped in `Repair` if `repair` is nonzero and in `Sample` if `k` exceeds 1.

        Raises:
            UsageError: `program` is unknown, or `steps` is set for a baseline.
        """
        if self.program not in PROGRAM_NAMES:
            raise UsageError(f"program {self.program!r} is not a saved program or one of: {', '.join(PROGRAM_NAMES)}")
        if self.program in _BASELINES:
            if self.steps != ProgramConfig().steps:
                raise UsageError(f"--steps applies only to CoMAT, not to program {self.program}")
            program = _BASELINES[self.program](self.constrain)
        else:
            program = CoMAT(self.steps, self.program != "comat", self.constrain)
        program = Repair(program, self.repair) if self.repair else program
        _load_predictor_state(program, predictor_state or {})
        return Sample(program, self.k) if self.k > 1 else program

    @classmethod
    def from_program(cls, program: dspy.Module) -> "ProgramConfig":
        """Recover the settings of a built-in program.

        Args:
            program: The program, optionally wrapped in `Repair` and `Sample`.

        Returns:
            Its configuration.

        Raises:
            TypeError: `program` is not a built-in program.
        """
        if type(program) is Sample:
            return replace(cls.from_program(program.program), k=program.k)
        if type(program) is Repair:
            return replace(cls.from_program(program.program), repair=program.rounds)
        if type(program) is CoMAT:
            steps = tuple(CONVERSION_SECTIONS.index(step) + 1 for step in program.steps)
            return cls(PROGRAM_NAMES[program.two_stage], steps, program.constrain)
        for name, program_class in _BASELINES.items():
            if type(program) is program_class:
                return cls(name, constrain=program.predictors()[0].constrain)
        raise TypeError(f"{type(program).__name__} is not one of symverify's programs; use its own save method")


def _get_predictors_by_name(program: dspy.Module) -> dict[str, dspy.Predict]:
    """Return the predictors by unqualified attribute name, so that saved state is independent of wrapper modules."""
    return {name.rpartition(".")[2]: predictor for name, predictor in program.named_sub_modules(dspy.Predict)}


def _load_predictor_state(program: dspy.Module, predictor_state: dict[str, Any]) -> dspy.Module:
    for name, predictor in _get_predictors_by_name(program).items():
        if state := predictor_state.get(name):
            predictor.signature = predictor.signature.with_instructions(str(state["instructions"]))
            predictor.demos = [dspy.Example(**demo) for demo in state["demos"]]
    return program


def dump_predictor_state(program: dspy.Module) -> dict[str, Any]:
    """Return the `instructions` and `demos` of each predictor in `program`, by predictor name."""

    def dump_demos(predictor: dspy.Predict) -> list[dict[str, str]]:
        return [{name: str(demo.get(name) or "") for name in predictor.signature.fields} for demo in predictor.demos]

    return {
        name: {"instructions": predictor.signature.instructions, "demos": dump_demos(predictor)}
        for name, predictor in _get_predictors_by_name(program).items()
    }


def save(program: dspy.Module, path: str | PathLike[str]) -> None:
    """Write a program or a judge to a JSON file, which contains no model name, host or key.

    Args:
        program: A built-in program or judge.
        path: The file to write.

    Raises:
        TypeError: `program` is not a built-in program or judge.
    """
    write_json(Path(path), serialize_program(program))


def serialize_program(program: dspy.Module) -> dict[str, Any]:
    """Return the JSON document that `save` writes for `program`."""
    judge_name = next((name for name, program_class in JUDGE_CLASSES.items() if type(program) is program_class), None)
    definition = {"judge": judge_name} if judge_name else {"recipe": asdict(ProgramConfig.from_program(program))}
    return {"format_version": FORMAT_VERSION, **definition, "stages": dump_predictor_state(program)}


def load(path: str | PathLike[str], **overrides: Any) -> dspy.Module:
    """Load a program or a judge that `save` wrote.

    Args:
        path: The JSON file.
        **overrides: New values of `constrain`, `repair` or `k` for a program.

    Returns:
        The program or judge, with its saved instructions and demos.

    Raises:
        UsageError: `path` is unreadable, malformed or from a later release, or `overrides` changes `steps`.
    """
    with translate_io_errors(str(path)):
        text = Path(path).read_text("utf-8-sig")
    try:
        document = json.loads(text)
        if document["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} was saved by a later release of symverify")
        if "judge" in document:
            return _load_predictor_state(JUDGE_CLASSES[document["judge"]](), document["stages"])
        config = ProgramConfig(**document["recipe"] | {"steps": tuple(document["recipe"]["steps"])})
        if overrides.get("steps", config.steps) != config.steps:
            raise UsageError(f"{path} was optimised with steps {config.steps}, which cannot be changed")
        return replace(config, **overrides).build_program(document["stages"])
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is not a program that symverify saved ({get_error_summary(error)})") from None
