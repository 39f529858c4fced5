"""Small original problems and the tiny model, shared by the MetaMath tests."""

from dataclasses import replace

import pytest

pytest.importorskip("symverify.metamath", exc_type=ImportError)

import torch

from symverify.metamath import PRESETS, MetaMath
from symverify.metamath.data.examples import build_labelled_example
from symverify.problems import Problem

TINY_CONFIG = PRESETS["tiny"]
ENCODER_PARTS = ("grounder", "parser", "scheduler", "theorems")
"""The slow modules, which tests of the other modules disable."""
PROBLEMS = [
    Problem("1", "Ana has 7 figs and buys 5. How many?", "12", equation="x=7+5"),
    Problem("2", "Bo had 9 pens and lost 3. How many are left?", "6", equation="9-3=x"),
    Problem("3", "Each of 4 jars holds 6 eggs. Eggs in all?", "24", equation="x=4*6"),
    Problem("4", "Share 8 and 2 more nuts among 5. Each gets?", "2", equation="x=(8+2)/5"),
]
EXAMPLES = [build_labelled_example(problem, prose=False) for problem in PROBLEMS]
QUESTIONS = [problem.question for problem in PROBLEMS]
KNOWLEDGE_POINTS = ["addition", "subtraction", "multiplication", "division"]


def build_tiny_model(**settings):
    torch.manual_seed(0)
    return MetaMath(replace(TINY_CONFIG, **settings), KNOWLEDGE_POINTS, torch.device("cpu"))
