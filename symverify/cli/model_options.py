"""Command-line options for the model, the program, the judge and the data set."""

import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError, get_error_summary
from ..tables.columns import PROBLEM_TABLE_COLUMNS
from .common_options import add_encoding_option, get_column_overrides, print_error

if TYPE_CHECKING:
    import dspy

    from ..problems import Problem

_DATASET_FIELDS = ("problem", "gold", "options", "id")
_REASONING_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_CUSTOM_JUDGE_PATTERN = re.compile(r"(.+):(\w+)")
_API_KEY_HELP = "the environment variable that holds the API key (default: the provider's; none for --api-base)"


def make_integer_parser(minimum: int) -> Callable[[str], int]:
    """Return an argparse type that parses an integer of at least `minimum`."""

    def parse_integer(text: str) -> int:
        if int(text) < minimum:
            raise ArgumentTypeError(f"must be at least {minimum}, got {text}")
        return int(text)

    return parse_integer


def _parse_steps(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-4, ]*|none", text):
        raise ArgumentTypeError(f"expected a subset of 1,2,3,4, or none, got {text!r}")
    return tuple(step for step in (1, 2, 3, 4) if str(step) in text)


def _parse_temperature(text: str) -> float:
    if not 0 <= float(text) <= 2:
        raise ArgumentTypeError(f"must be from 0 to 2, got {text}")
    return float(text)


def _add_model_options(parser: ArgumentParser, title: str) -> None:
    add_argument = parser.add_argument_group(title).add_argument
    add_argument(
        "--model",
        metavar="M",
        help="hf:NAME_OR_DIR, metamath:DIR or PROVIDER/NAME (default: a small local model)",
    )
    add_argument("--api-base", metavar="URL", help="an OpenAI-compatible server, such as http://localhost:8000/v1")
    add_argument("--api-key-env", metavar="NAME", help=_API_KEY_HELP)
    add_argument(
        "--max-tokens",
        type=make_integer_parser(1),
        metavar="N",
        help="token limit per reply (default: 3500, or 32000 for a reasoning model)",
    )
    add_argument(
        "--temperature",
        type=_parse_temperature,
        metavar="T",
        help="sampling temperature, if the model supports it (default: 0)",
    )
    add_argument(
        "--reasoning-effort",
        choices=_REASONING_EFFORTS,
        help="effort level of a reasoning model (default: set by the model)",
    )
    add_argument(
        "--timeout",
        type=make_integer_parser(1),
        default=900,
        metavar="SECONDS",
        help="timeout per server request (default: 900)",
    )
    add_argument(
        "--retries",
        type=make_integer_parser(0),
        default=4,
        metavar="N",
        help="retries after a rate limit or a timeout (default: 4)",
    )


def add_judge_options(parser: ArgumentParser, for_answers: bool = False) -> None:
    """Add the options that `build_judge` reads: for an answer judge if `for_answers`, or else for a step judge."""
    add_argument = parser.add_argument_group("judge options", "A judge's opinion never overrides a proof.").add_argument
    builtin_names = "answers" if for_answers else "critic, second-opinion"
    add_argument(
        "--judge",
        metavar="J",
        help=f"{builtin_names}, a saved judge's file, or a custom judge as FILE.py:NAME or MODULE:NAME",
    )
    if not for_answers:
        add_argument(
            "--judge-calls",
            type=make_integer_parser(0),
            metavar="N",
            help="call the judge only if the estimated risk is inconclusive, at most N times",
        )
    parser.set_defaults(judges_answers=for_answers, judge_calls=None, k=None)
    _add_model_options(parser, "judge model options")


def add_solver_options(parser: ArgumentParser) -> None:
    """Add the options that `build_model` and `build_program` read."""
    _add_model_options(parser, "model options")
    add_argument = parser.add_argument_group("program options").add_argument
    add_argument(
        "--program", metavar="P", help="comat (default), comat-two-stage, cot, direct, faithful, or a saved file"
    )
    add_argument(
        "--steps", type=_parse_steps, metavar="LIST", help="the steps of CoMAT's conversion to run (default: 1,2,3,4)"
    )
    add_argument(
        "--constrain",
        action="store_true",
        default=None,
        help="constrain decoding to CoMAT's grammar (hf: models and llama.cpp)",
    )
    add_argument("--repair", action="store_const", const=1, help="retry once if the verifier reports a problem")
    add_argument(
        "--repair-rounds",
        dest="repair",
        type=make_integer_parser(0),
        metavar="N",
        help="as --repair, with at most N retries",
    )
    add_argument(
        "-k",
        type=make_integer_parser(1),
        metavar="K",
        help="sample K solutions and select one (default: 1, or 5 for metamath:)",
    )


def add_dataset_options(parser: ArgumentParser, default_split: str, is_optional: bool = False) -> None:
    """Add the options that `load_problems` reads, --workers and --format. `is_optional` applies to DATASET."""
    dataset_names = (
        "gsm8k, aqua, mmlu-redux, olympiadbench, gaokao, mgsm, math500, tal-en, tal-cn, svamp, mawps, generated"
    )
    parser.add_argument(
        "dataset",
        metavar="DATASET",
        nargs="?" if is_optional else None,
        help=f"{dataset_names}; a table's path; or a Hugging Face id",
    )
    add_argument = parser.add_argument_group("data set options").add_argument
    add_argument("--data", metavar="PATH", help="the publisher's file, or a directory that contains it")
    add_argument("--split", default=default_split, help=f"default: {default_split}")
    add_argument("--seed", type=int, default=0, metavar="N", help="random seed for sampling problems (default: 0)")
    add_argument("--decimal-comma", action="store_true", help="read golds such as 2,5 and 1.250 as 2.5 and 1250")
    add_encoding_option(add_argument)
    for name in _DATASET_FIELDS:
        add_argument(
            f"--{name}-column",
            metavar="NAME",
            help=f"the {name} column of a table (default: {', '.join(PROBLEM_TABLE_COLUMNS[name])})",
        )
    parser.add_argument(
        "--workers",
        type=make_integer_parser(1),
        metavar="N",
        help="problems to solve concurrently (default: 8, or 48 for an in-process model)",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


def load_problems(options: Namespace) -> list["Problem"]:
    """Return the problems of the data set in `options`. Raises `UsageError` if it cannot be loaded."""
    from ..problems import load

    columns = get_column_overrides(options, _DATASET_FIELDS)
    return load(options.dataset, options.data, options.split, columns, options.decimal_comma, options.encoding)


def list_data_paths(options: Namespace) -> list[Path]:
    """Return the paths that `load_problems` reads, as far as the options name them."""
    paths = (Path(name).expanduser() for name in (options.dataset, options.data) if name)
    return [path for path in paths if path.exists()]


def _is_metamath(options: Namespace) -> bool:
    return (options.model or "").startswith("metamath:")


def build_program(options: Namespace) -> "dspy.Module":
    """Return the DSPy program that `options` specify. Raises `UsageError` if it is incompatible with the model."""
    from ..programs import ProgramConfig, load
    from ..programs.judges.base import Judge

    overrides = {
        name: value for name in ("steps", "constrain", "repair", "k") if (value := getattr(options, name)) is not None
    }
    name = options.program or ("cot" if _is_metamath(options) else "comat")
    if _is_metamath(options):
        if name != "cot" or options.repair:
            raise UsageError("a MetaMath model writes only its own chain, so omit --program and --repair")
        overrides.pop("k", None)  # it samples and ranks its own chains
    program = (
        load(name, **overrides)
        if Path(name).suffix or Path(name).is_file()
        else ProgramConfig(name, **overrides).build_program()
    )
    if isinstance(program, Judge):
        raise UsageError(f"{name} holds a judge; pass it to --judge, not --program")
    if ProgramConfig.from_program(program).constrain and not (options.model or "hf:").startswith("hf:"):
        if not options.constrain:
            return load(name, **overrides, constrain=False)
        if not options.api_base:
            raise UsageError("--constrain requires a model named hf:NAME, or a llama.cpp server's --api-base")
    return program


def build_judge(options: Namespace) -> Callable[..., Any] | None:
    """Return the judge that `options` specify, with its model, or None. Raises `UsageError` for invalid options.

    The judge must be called in this process, from any number of threads.
    """
    if options.judge is None:
        if options.judge_calls is not None:
            raise UsageError("--judge-calls requires --judge")
        if options.model or options.api_base:
            raise UsageError("--model and --api-base configure a judge, so name one with --judge")
        return None
    from ..risk.cascade import Cascade

    custom_match = _CUSTOM_JUDGE_PATTERN.fullmatch(options.judge)
    judge: Callable[..., Any] = _import_judge(*custom_match.groups()) if custom_match else _load_builtin_judge(options)
    if not custom_match or options.model:
        if not hasattr(judge, "set_lm"):
            raise UsageError(f"{options.judge} is not a DSPy module, so it takes no --model")
        if _is_metamath(options):
            raise UsageError("a MetaMath model only solves problems, so it cannot be a judge")
        _suppress_dspy_warnings()
        judge.set_lm(build_model(options))
    return judge if options.judge_calls is None else Cascade(judge, options.judge_calls)


def _load_builtin_judge(options: Namespace) -> "dspy.Module":
    from ..programs import AnswerJudge, load
    from ..programs.config import JUDGE_CLASSES
    from ..programs.judges.base import StepJudge

    name, judge_class = options.judge, AnswerJudge if options.judges_answers else StepJudge
    judge = JUDGE_CLASSES[name]() if name in JUDGE_CLASSES else load(name) if Path(name).suffix == ".json" else None
    if not isinstance(judge, judge_class):
        valid_names = ", ".join(name for name, judge in JUDGE_CLASSES.items() if issubclass(judge, judge_class))
        raise UsageError(
            f"--judge must be {valid_names}, a file that contains such a judge, FILE.py:NAME or MODULE:NAME; "
            f"got {name!r}"
        )
    return judge


def _import_judge(module_or_path: str, name: str) -> Any:
    import pkgutil
    import runpy

    try:
        if module_or_path.endswith(".py"):
            sys.path.append(str(Path(module_or_path).resolve().parent))
            imported_object = runpy.run_path(module_or_path).get(name)
        else:
            sys.path.append(os.getcwd())
            imported_object = pkgutil.resolve_name(f"{module_or_path}:{name}")
    except Exception as error:  # the user's own code
        raise UsageError(f"cannot load the judge {module_or_path}:{name}: {get_error_summary(error)}") from None
    if not callable(imported_object):
        raise UsageError(f"{module_or_path} has no function {name}")
    return imported_object() if isinstance(imported_object, type) else imported_object


def build_model(options: Namespace) -> "dspy.LM":
    """Return the language model that `options` specify. Raises `UsageError` for invalid options."""
    from ..programs.clients.capabilities import get_model_capabilities
    from ..programs.clients.factory import DEFAULT_MODEL, language_model

    if options.model is None:
        if options.api_base:
            raise UsageError("--api-base requires --model")
        print_error(
            f"no --model was given, so this uses {DEFAULT_MODEL} (6.2 GB, run here)."
            " It is small: it gets about a third of grade-school problems wrong."
        )
    settings = {name: getattr(options, name) for name in ("max_tokens", "reasoning_effort", "timeout", "retries")}
    name, temperature = options.model or DEFAULT_MODEL, options.temperature
    if temperature is not None and not get_model_capabilities(name).supports_temperature:
        print_error(f"{name} takes no temperature, so none is sent")
        temperature = None
    api_key = read_api_key(options.api_key_env, "--api-key-env")
    return language_model(
        name, options.api_base, api_key=api_key, temperature=temperature, chains=options.k or 5, **settings
    )


def read_api_key(variable_name: str | None, option_name: str) -> str | None:
    """Return the API key in the environment variable `variable_name`, if one is named.

    Raises `UsageError` if it is not set. The message names only `option_name`, since the value may be a key.
    """
    if variable_name and not os.environ.get(variable_name):
        raise UsageError(f"{option_name} takes the name of an environment variable, and that one is not set")
    return variable_name and os.environ[variable_name]


def get_worker_count(options: Namespace, lm: "dspy.LM") -> int:
    """Return the number of problems to solve concurrently: --workers, or else the default for the engine of `lm`."""
    return int(options.workers or getattr(lm.engine, "max_concurrency", 8))


def build_default_run_path(options: Namespace, lm: "dspy.LM", *identity: object) -> Path:
    """Return the default output path of a run. It is deterministic, so repeating a command resumes its run."""
    from ..evaluation.run_records import compute_digest
    from ..programs.clients.remote import get_server_address

    name = re.sub(r"\W+", "-", Path(options.dataset).stem)
    dataset_identity = [options.dataset, options.data, options.split, get_server_address(lm)]
    return Path("symverify-runs") / f"{name}-{compute_digest(dataset_identity, identity)[:8]}.jsonl"


def _suppress_dspy_warnings() -> None:
    import logging

    logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)  # its truncation warnings refer to the Python API


@contextmanager
def translate_model_errors() -> Iterator[None]:
    """Convert model and file errors in the block to a one-line `UsageError`."""
    import dspy

    _suppress_dspy_warnings()
    try:
        yield
    except dspy.LMError as error:
        raise UsageError(get_error_summary(error)) from None
    except dspy.AdapterParseError:
        raise UsageError("the model's reply lacks the fields that DSPy asked for; try a stronger --teacher") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(
            f"{error.filename}: {error.strerror}" if error.filename else get_error_summary(error)
        ) from None
