"""Check written mathematics step by step, and grade final answers, without a model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation.filtering import filter_table as filter_table
    from .evaluation.gold_audit import audit_golds as audit_golds
    from .evaluation.results import Gradebook as Gradebook
    from .evaluation.table_grading import grade_table as grade_table
    from .extraction.comat import read_comat as read_comat
    from .forms import Form as Form
    from .grading.grader import grade as grade
    from .pipeline.batch import explain_many as explain_many
    from .pipeline.batch import grade_many as grade_many
    from .pipeline.batch import verify_many as verify_many
    from .pipeline.diagnosis import Cause as Cause
    from .pipeline.diagnosis import Diagnosis as Diagnosis
    from .pipeline.diagnosis import explain as explain
    from .pipeline.pages import verify_page as verify_page
    from .pipeline.report import Report as Report
    from .pipeline.selection import select as select
    from .pipeline.verification import verify as verify
    from .report_data import Step as Step
    from .symbols.equivalence import equivalent as equivalent
    from .symbols.transitions import transition as transition
    from .syntax.errors import ParseError as ParseError
    from .syntax.nodes import Node as Node
    from .syntax.parser import parse as parse
    from .verdicts import Check as Check
    from .verdicts import Code as Code
    from .verdicts import Verdict as Verdict

__version__ = "0.4.0"

# Each name is imported on first use, so that a program pays only for what it calls.
_LAZY_IMPORTS = {
    "equivalent": "symbols.equivalence",
    "transition": "symbols.transitions",
    "grade_many": "pipeline.batch",
    "verify_many": "pipeline.batch",
    "explain_many": "pipeline.batch",
    "grade_table": "evaluation.table_grading",
    "filter_table": "evaluation.filtering",
    "audit_golds": "evaluation.gold_audit",
    "Gradebook": "evaluation.results",
    "explain": "pipeline.diagnosis",
    "Cause": "pipeline.diagnosis",
    "Diagnosis": "pipeline.diagnosis",
    "verify_page": "pipeline.pages",
    "select": "pipeline.selection",
    "read_comat": "extraction.comat",
    "grade": "grading.grader",
    "Form": "forms",
    "Report": "pipeline.report",
    "Step": "report_data",
    "verify": "pipeline.verification",
    "ParseError": "syntax.errors",
    "Node": "syntax.nodes",
    "parse": "syntax.parser",
    "Check": "verdicts",
    "Code": "verdicts",
    "Verdict": "verdicts",
}
__all__ = list(_LAZY_IMPORTS)


def __getattr__(name: str) -> Any:
    if name in ("metrics", "problems", "rewards", "tools"):
        return import_module(f".{name}", __name__)
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'symverify' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_LAZY_IMPORTS[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
