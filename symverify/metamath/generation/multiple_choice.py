"""Maps a chain to a multiple-choice option, even if its result matches none of the options."""

from collections.abc import Mapping
from difflib import SequenceMatcher

from ...grading.grader import grade
from ..data.calculator import ANSWER_PREFIX, evaluate_rational
from ..modeling.decoding_state import LINE_PATTERN


def rewrite_answer_as_option(chain: str, options: Mapping[str, str]) -> tuple[str, bool]:
    """Return `chain` with an option letter as its answer line, and whether that letter is a guess.

    A guess is the option nearest to the chain's last result: by value if both are numbers, and otherwise by string
    similarity.
    """
    derivation, answer_marker, answer_text = chain.partition(ANSWER_PREFIX)
    lines = LINE_PATTERN.findall(derivation)
    final_result = (answer_text if answer_marker else "".join(lines[-1:]).rpartition("=")[2]).strip().partition("\n")[0]
    matching_letters = [letter for letter in options if final_result and grade(final_result, letter, options=options)]
    value = evaluate_rational(final_result.strip("$. "))

    def compute_distance(letter: str) -> tuple[bool, float]:
        option_text = options[letter].strip("$ ")
        if value is not None and (option_value := evaluate_rational(option_text)) is not None:
            return False, float(abs(value - option_value))
        return True, -SequenceMatcher(None, final_result, option_text).ratio()

    letter = matching_letters[0] if matching_letters else min(options, key=compute_distance)
    return "\n".join([*lines, f"{ANSWER_PREFIX} ({letter})"]), not (matching_letters and answer_marker)
