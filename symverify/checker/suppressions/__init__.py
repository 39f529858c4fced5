"""Rules that suppress a conflict if the relation has another plausible interpretation."""
