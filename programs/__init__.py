"""DSPy programs for CoMAT, its baselines and the judges, with their output checked by the verifier."""

import os

from symverify.errors import require_extra
from symverify.risk.cascade import Cascade

require_extra("llm")
# Otherwise DSPy's first call to a server also fetches a price list from GitHub.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")

from .clients.factory import language_model  # noqa: E402
from .config import ProgramConfig, load, save  # noqa: E402
from .judges.answer_judge import AnswerJudge  # noqa: E402
from .judges.base import NoOpinion, judge_metric, labelled  # noqa: E402
from .judges.critic import Critic  # noqa: E402
from .judges.second_opinion import SecondOpinion  # noqa: E402
from .optimization import examples, optimize  # noqa: E402
from .scoring import metric  # noqa: E402
from .solvers.baselines import ChainOfThought, Direct, Faithful  # noqa: E402
from .solvers.comat import CoMAT  # noqa: E402
from .solvers.repair import Repair  # noqa: E402
from .solvers.self_consistency import Sample  # noqa: E402
from .solvers.solution import Solution  # noqa: E402

__all__ = [
    "AnswerJudge",
    "Cascade",
    "ChainOfThought",
    "CoMAT",
    "Critic",
    "Direct",
    "Faithful",
    "NoOpinion",
    "ProgramConfig",
    "Repair",
    "Sample",
    "SecondOpinion",
    "Solution",
    "examples",
    "judge_metric",
    "labelled",
    "language_model",
    "load",
    "metric",
    "optimize",
    "save",
]
