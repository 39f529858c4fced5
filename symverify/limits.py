"""Limits on input size and computation. Exceeding one gives the verdict UNKNOWN, never INVALID."""

MAX_TEXT_CHARS = 2_000_000
"""Maximum length of a response to grade, a gold answer or a problem."""

MAX_SOLUTION_CHARS = 900_000
"""Maximum combined length of a solution to verify and its problem."""

MAX_FORMULA_CHARS = 20_000
MAX_NESTING = 100
"""Maximum bracket depth and tree depth of a formula."""

MAX_NUMBER_BITS = 2_000_000
"""Maximum bit length of an exact value: about 600,000 digits."""

MAX_PRECISION_BITS = 1 << 18
"""Maximum working precision of an inexact value: about 79,000 digits."""

MAX_SPECIAL_PRECISION_BITS = 1 << 13
"""Maximum working precision of a value that needs Γ, ζ, erf, a polynomial root or an infinite series."""

MAX_QUADRATURE_PRECISION_BITS = 1 << 11
"""Maximum working precision of a value that needs a definite integral."""

MAX_TERMS = 20_000
"""Maximum term count of a sum or product that is evaluated term by term."""

MAX_POLYNOMIAL_TERMS = 400
MAX_DEGREE = 64
"""Maximum term count and degree of an expanded polynomial. Larger polynomials are compared by evaluation."""

MAX_CLAIM_OPERATIONS = 200_000
"""Budget of arithmetic operations for one claim or comparison. Operations on large numbers are weighted by size."""

SOLUTION_BASE_OPERATIONS = 1_000_000
SOLUTION_OPERATIONS_PER_CHAR = 1
"""Budget of operations for one solution: a base amount, plus an amount per character."""

SOLVER_TIMEOUT_SECONDS = 1.5
"""Total CPU time allowed in SymPy and Z3 for one library call, after which the solver process is killed."""

SOLVER_MEMORY_LIMIT_BYTES = 2 << 30
"""Address-space limit of the solver process, on platforms that support one."""
