"""One rule for each type of relation. A rule proves it, finds its conflicts or leaves it undecided."""
