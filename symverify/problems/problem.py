"""The representation of a problem that all data sets share."""

from dataclasses import dataclass, field

from ..extraction.multiple_choice import format_question_with_options


@dataclass(frozen=True, slots=True)
class Problem:
    """A question with its gold answer and metadata. `id` is unique within a loaded data set."""

    id: str
    question: str
    gold: str | None = None
    """The correct answer. For multiple choice, the letter of the correct option."""
    options: dict[str, str] = field(default_factory=dict, hash=False)
    """The multiple-choice options, keyed by letter."""
    solution: str | None = None
    """The worked solution, as published."""
    equation: str | None = None
    """The published equation. Multiple equations are separated by semicolons."""
    difficulty: int | None = None
    """The difficulty level, from 0 to 4."""
    knowledge_points: tuple[str, ...] = ()
    language: str = "en"

    @property
    def prompt(self) -> str:
        """The question, followed by its options."""
        return format_question_with_options(self.question, self.options)
