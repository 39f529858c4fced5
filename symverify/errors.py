"""Exceptions for problems that the user can fix, and the check for optional dependencies."""

import re
from contextlib import suppress
from importlib.util import find_spec

_EXTRA_MODULES = {
    "llm": ("dspy", "optuna"),
    "local": ("torch", "transformers", "accelerate", "llguidance", "psutil"),
    "train": ("torch", "transformers", "accelerate", "peft", "torch_geometric", "matplotlib"),
    "hub": ("datasets",),
    "mcp": ("mcp",),
    "plots": ("matplotlib",),
}


class UsageError(Exception):
    """Raised when invalid input or configuration stops an operation. The message names the cause in one line."""


class MissingExtraError(UsageError, ImportError):
    """Raised when a library of an optional extra is missing or outdated."""


def require_extra(extra: str) -> None:
    """Raise `MissingExtraError` if a library of `extra` is missing or below its minimum version. Import nothing."""
    for module in _EXTRA_MODULES[extra]:
        cause = f"{module} is missing" if find_spec(module) is None else _describe_outdated_library(module)
        if cause:
            raise MissingExtraError(
                f"this needs the “{extra}” extra ({cause}); in the checkout, run: pip install '.[{extra}]'"
            )


def _describe_outdated_library(name: str) -> str | None:
    """Return a message if the distribution `name` is older than symverify's metadata allows, or else None.

    pip enforces an extra's bounds only when it installs that extra. Another package may have installed the library.
    """
    from importlib import metadata  # imported here to keep it out of the start-up time

    with suppress(metadata.PackageNotFoundError):
        requirements = "\n".join(metadata.requires("symverify") or ())
        if bound := re.search(rf"^{name}(?:<[\d.]+,)?>=([\d.]+)", requirements, re.MULTILINE):
            installed_version = metadata.version(name)
            if _parse_version(installed_version) < _parse_version(bound[1]):
                return f"{name} {installed_version} is older than {bound[1]}"
    return None


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def get_error_summary(error: BaseException) -> str:
    """Return the first line of the message of `error`, or its class name if the message is empty."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
