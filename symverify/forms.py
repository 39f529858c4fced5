"""The `Form` enum. Importing this module loads no algebra."""

from enum import StrEnum


class Form(StrEnum):
    """The forms that an answer can be required to have. docs/grading.md explains them."""

    NUMBER = "number"
    LOWEST_TERMS = "lowest-terms"
    EXPANDED = "expanded"
    FACTORED = "factored"
    PRIME_FACTORS = "prime-factors"
    SOLVED = "solved"
    ANY = "any"
    """No form is required, whatever the problem asks."""

    @classmethod
    def _missing_(cls, value: object) -> "Form":
        normalized_name = "-".join(str(value).lower().replace("_", " ").split())
        if normalized_name not in tuple(cls):
            raise ValueError(f"form must be one of {', '.join(cls)}, not {value!r}")
        return cls(normalized_name)
