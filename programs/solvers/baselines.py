"""The baseline programs that the CoMAT paper compares against."""

from symverify.extraction.multiple_choice import Options, format_question_with_options

from ..async_support import ThreadedModule
from ..signatures import CONVERSION_SECTIONS, ExecuteReasoning, StateAnswer, build_signature
from .comat import CONVERT_INSTRUCTIONS, EXECUTION_SECTIONS
from .option_matching import find_equal_option, format_unlabelled_question, resolve_options
from .solution import Solution, build_solution, solve_conversion
from .stage import Stage


class Direct(ThreadedModule):
    """Ask for the answer with no reasoning. The model sees the options with their original order and labels.

    Args:
        constrain: Whether to constrain decoding to grammars/comat.lark.
    """

    def __init__(self, constrain: bool = False) -> None:
        super().__init__()
        self.solve = Stage(StateAnswer, constrain)

    def forward(self, question: str, options: Options | None = None) -> Solution:
        """Solve `question` in one model call. The arguments, result and exceptions are those of `CoMAT.forward`."""
        question, options_by_letter = resolve_options(question, options)
        return build_solution(
            question, options_by_letter, self.solve(question=format_question_with_options(question, options_by_letter))
        )


class ChainOfThought(Direct):
    """Ask for natural-language reasoning, then the answer.

    Args:
        constrain: Whether to constrain decoding to grammars/comat.lark.
    """

    def __init__(self, constrain: bool = False) -> None:
        super().__init__()
        self.solve = Stage(build_signature(ExecuteReasoning.instructions, EXECUTION_SECTIONS), constrain)


class Faithful(ThreadedModule):
    """Ask only for a formalisation, as in Faithful CoT. The solver computes the answer, or there is none.

    Args:
        constrain: Whether to constrain decoding to grammars/comat.lark.
    """

    def __init__(self, constrain: bool = False) -> None:
        super().__init__()
        self.convert = Stage(build_signature(CONVERT_INSTRUCTIONS, CONVERSION_SECTIONS), constrain)

    def forward(self, question: str, options: Options | None = None) -> Solution:
        """Formalise and solve `question`. The arguments, result and exceptions are those of `CoMAT.forward`."""
        question, options_by_letter = resolve_options(question, options)
        conversion = self.convert(question=format_unlabelled_question(question, options_by_letter))
        solver_sections = solve_conversion(conversion) or {"reasoning": "The solver could not finish.", "answer": ""}
        return build_solution(
            question,
            options_by_letter,
            {**conversion, **solver_sections},
            find_equal_option(solver_sections["answer"], options_by_letter),
        )
