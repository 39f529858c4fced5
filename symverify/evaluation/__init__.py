"""Grade tables of responses, and compute metrics, comparisons and filtered subsets from the verdicts."""
