"""Analyse the claims of a solution, decide their verdicts, and build the report and the score."""
