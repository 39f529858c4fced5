"""Load evaluation and training problems from published data sets, the Hugging Face hub, a table or a generator."""

from .loading import load, sample
from .problem import Problem
from .registry import DATASETS
from .synthetic import generate

__all__ = ["DATASETS", "Problem", "generate", "load", "sample"]
