"""Match a result to a multiple-choice option, independently of the options' order and labels."""

from collections.abc import Mapping
from difflib import SequenceMatcher

from symverify.extraction.multiple_choice import Options, map_options_by_letter, split_options
from symverify.grading.grader import grade


def resolve_options(question: str, options: Options | None) -> tuple[str, dict[str, str]]:
    """Return the question and its options by letter, taken from `options` or else from a list in `question`."""
    return (question, map_options_by_letter(options)) if options else split_options(question)


def format_unlabelled_question(question: str, options: Mapping[str, str]) -> str:
    """Return `question` with `options` sorted and unlabelled, so that their order cannot affect a prompt."""
    option_lines = (f"- {content}" for content in sorted(options.values()))
    return "\n".join([question, "The answer is one of:", *option_lines]) if options else question


def find_equal_option(result: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of an option exactly equal to `result`, else of the only one equal after rounding, or None."""
    for exact in (True, False):
        letters_by_content = {
            content: letter
            for letter, content in options.items()
            if grade(f"Final answer: {result}", content, exact=exact)
        }
        if letters_by_content:
            return letters_by_content[min(letters_by_content)] if len(letters_by_content) == 1 or exact else None
    return None


def find_nearest_option(text: str, options: Mapping[str, str]) -> str:
    """Return the letter of the option equal to `text`, or else of the one with the highest string similarity."""

    def compute_similarity(letter: str) -> tuple[float, str]:
        return SequenceMatcher(None, text[:500].lower(), options[letter][:500].lower()).ratio(), options[letter]

    return find_equal_option(text, options) or max(options, key=compute_similarity)
