"""The fitted model of where a solution's first error is, and the optional opinion of a judge."""
