"""Evaluation, equivalence and entailment of syntax trees, under operation budgets."""
