"""`symverify solve`: solve one problem with a model, and verify its response."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..syntax.sanitization import replace_unprintable
from ..tables.files import translate_io_errors
from .common_options import add_encoding_option, open_standard_input, print_error
from .model_options import add_solver_options, build_model, build_program, translate_model_errors

if TYPE_CHECKING:
    from ..programs import Solution


def add_subparser(subparsers: Any) -> None:
    """Add the `solve` command to `subparsers`."""
    parser = subparsers.add_parser(
        "solve",
        help="solve a problem with a model, and verify its derivation",
        description="Exits 0 with an answer that is not refuted, 1 without one, and 2 on a usage error.",
    )
    parser.add_argument("question", metavar="QUESTION", help="the problem, or - for standard input")
    parser.add_argument("--option", action="append", metavar="TEXT", help="a multiple-choice option; may be repeated")
    parser.add_argument("--format", choices=("text", "json", "html"), default="text")
    add_encoding_option(parser.add_argument)
    add_solver_options(parser)
    parser.set_defaults(run=run_command)


def run_command(options: Namespace) -> int:
    """Print the solution. Return exit status 1 if it has no answer or is refuted, or else 0."""
    with translate_io_errors("standard input"):
        question = (
            open_standard_input(options.encoding).read() if options.question == "-" else options.question
        ).strip()
    if not question:
        raise UsageError("the question is empty")
    program = build_program(options)
    import dspy

    with translate_model_errors(), dspy.context(lm=build_model(options)):
        solution = program(question=question, options=options.option)
    if solution.truncated:
        from ..evaluation.summary_text import describe_truncation_reason

        print_error(f"the reply was cut off {describe_truncation_reason(solution.cut_off)}")
    elif solution.unparsed:
        print_error(f"the reply did not parse, because {solution.unparsed}")
    if options.format == "json":
        output_fields = (
            "answer status risk parsed unparsed truncated cut_off response sections samples routing guessed".split()
        )
        print(json.dumps({name: solution[name] for name in output_fields} | {"report": solution.report.to_dict()}))
    elif options.format == "html":
        from ..render.html import iter_html_page

        print("\n".join(iter_html_page([(_format_answer_line(solution), solution.report)])))
    else:
        print("\n".join(map(replace_unprintable, _iter_output_lines(solution))))
    return int(solution.answer is None or solution.status == "refuted")


def _format_answer_line(solution: "Solution") -> str:
    if solution.answer is None:
        return "No answer"
    risk_note = f", with an estimated risk of {solution.risk:.0%}" * (solution.status == "unverified")
    guess_note = "; a guess, since its working led to no option" * solution.guessed
    return f"Answer: {solution.answer} ({solution.status}{risk_note}{guess_note})"


def _iter_output_lines(solution: "Solution") -> Iterator[str]:
    from ..render.terminal import render_report

    if solution.routing:
        width = max(len(step["line"]) for step in solution.routing)
        for step in solution.routing:
            weights = "  ".join(f"{name} {weight:.2f}" for name, weight in step["weights"].items())
            yield f"{step['line']:{width}}  | {weights}"
    else:
        yield from solution.response.splitlines()
    yield from ["", *render_report(solution.report).splitlines(), _format_answer_line(solution)]
