"""SymPy and Z3, which run in worker processes."""
