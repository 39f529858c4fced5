"""Sparse polynomials in named variables, with `Value` coefficients.

SymPy's rings are equivalent, but importing them takes longer than checking a solution.
"""

from __future__ import annotations

from functools import lru_cache

from ...limits import MAX_DEGREE, MAX_POLYNOMIAL_TERMS
from .. import arithmetic
from ..arithmetic import ONE, ZERO, Value
from ..budget import TooLargeError, consume_budget

Monomial = tuple[tuple[str, int], ...]


@lru_cache(maxsize=4096)
def _multiply_monomials(left: Monomial, right: Monomial) -> Monomial:
    exponents = dict(left)
    for name, exponent in right:
        exponents[name] = exponents.get(name, 0) + exponent
    return tuple(sorted(exponents.items()))


@lru_cache(maxsize=8192)
def _divide_monomials(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    if len(monomial) < len(divisor):
        return None
    exponents = dict(monomial)
    for name, exponent in divisor:
        if (remaining_exponent := exponents.get(name, 0) - exponent) < 0:
            return None
        exponents[name] = remaining_exponent
    return tuple(item for item in exponents.items() if item[1])


@lru_cache(maxsize=4096)
def _make_grlex_key(monomial: Monomial) -> tuple[int, Monomial]:
    """Return the sort key of `monomial` in graded lexicographic order."""
    return sum(exponent for _, exponent in monomial), monomial[::-1]


def _enforce_term_limit(terms: dict[Monomial, Value]) -> dict[Monomial, Value]:
    if len(terms) > MAX_POLYNOMIAL_TERMS:
        raise TooLargeError("a polynomial has too many terms to expand")
    return terms


class Polynomial:
    """A mapping from monomials to nonzero coefficients. Arithmetic raises `TooLargeError` past the size limits."""

    __slots__ = ("_key", "_leading_monomial", "_variables", "terms")

    def __init__(self, terms: dict[Monomial, Value]) -> None:
        self.terms = terms
        self._key: str | None = None
        self._leading_monomial: Monomial | None = None
        self._variables: frozenset[str] | None = None

    @property
    def leading_monomial(self) -> Monomial:
        """The largest monomial in graded lexicographic order."""
        if self._leading_monomial is None:
            self._leading_monomial = max(self.terms, key=_make_grlex_key)
        return self._leading_monomial

    @staticmethod
    def from_constant(value: Value) -> Polynomial:
        """Return the constant polynomial equal to `value`."""
        return Polynomial({(): value} if value else {})

    @staticmethod
    def from_variable(name: str) -> Polynomial:
        """Return the polynomial equal to the variable `name`."""
        return Polynomial({((name, 1),): ONE})

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Polynomial) -> Polynomial:
        consume_budget(len(self.terms) + len(other.terms))
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            if monomial in terms and not (coefficient := arithmetic.add_values(terms[monomial], coefficient)):
                del terms[monomial]
            else:
                terms[monomial] = coefficient
        return Polynomial(_enforce_term_limit(terms))

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other.scale_by(-ONE)

    def __mul__(self, other: Polynomial) -> Polynomial:
        if self is ONE_POLYNOMIAL or other is ONE_POLYNOMIAL:
            return other if self is ONE_POLYNOMIAL else self
        consume_budget(4 * len(self.terms) * len(other.terms))
        terms: dict[Monomial, Value] = {}
        has_merged_terms = False
        for left_monomial, left_coefficient in self.terms.items():
            for right_monomial, right_coefficient in other.terms.items():
                monomial, coefficient = (
                    _multiply_monomials(left_monomial, right_monomial)
                    if left_monomial and right_monomial
                    else left_monomial or right_monomial,
                    arithmetic.multiply_values(left_coefficient, right_coefficient),
                )
                if monomial in terms:
                    coefficient, has_merged_terms = arithmetic.add_values(terms[monomial], coefficient), True
                terms[monomial] = coefficient
        _enforce_term_limit(terms)
        return Polynomial(
            {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
            if has_merged_terms
            else terms
        )

    def __pow__(self, exponent: int) -> Polynomial:
        if self is ONE_POLYNOMIAL or exponent == 1:
            return self
        if exponent > MAX_DEGREE:
            raise TooLargeError("a polynomial's degree is too high to expand")
        result = ONE_POLYNOMIAL
        for _ in range(exponent):
            result = result * self
        return result

    def scale_by(self, factor: Value) -> Polynomial:
        """Return this polynomial multiplied by the constant `factor`."""
        return Polynomial(
            {monomial: coefficient * factor for monomial, coefficient in self.terms.items()} if factor else {}
        )

    def get_constant_value(self) -> Value | None:
        """Return the value if this is a constant, and otherwise None."""
        return self.terms.get(()) if len(self.terms) == 1 else None if self.terms else ZERO

    def get_variables(self) -> frozenset[str]:
        """Return the names of the variables."""
        if self._variables is None:
            self._variables = frozenset({name for monomial in self.terms for name, _ in monomial})
        return self._variables

    def get_degree(self) -> int:
        """Return the total degree, which is 0 for a constant."""
        return max((_make_grlex_key(monomial)[0] for monomial in self.terms), default=0)

    def get_key(self) -> str:
        """Return a string that is identical for equal polynomials."""
        if self._key is None:
            self._key = "+".join(
                [f"{arithmetic.make_value_key(self.terms[term])}{term}" for term in sorted(self.terms)]
            )
        return self._key

    def evaluate_at(self, values: dict[str, Value]) -> Value:
        """Return the value at `values`, which must assign every variable."""
        return arithmetic.sum_values(
            arithmetic.compute_product(
                [coefficient, *(arithmetic.raise_to_power(values[name], exponent * ONE) for name, exponent in monomial)]
            )
            for monomial, coefficient in self.terms.items()
        )

    def solve_for(self, name: str) -> Polynomial | None:
        """Return the solution of `self = 0` for `name`, or None unless it occurs only as a constant times `name`."""
        linear_monomial = ((name, 1),)
        if linear_monomial not in self.terms:
            return None
        factor = -1 / self.terms[linear_monomial]
        solution = Polynomial(
            {
                monomial: coefficient * factor
                for monomial, coefficient in self.terms.items()
                if monomial != linear_monomial
            }
        )
        return None if name in solution.get_variables() else solution

    def get_coefficients(self) -> list[Value]:
        """Return the coefficients of a univariate polynomial, highest degree first."""
        coefficient_by_degree = {
            _make_grlex_key(monomial)[0]: coefficient for monomial, coefficient in self.terms.items()
        }
        return [coefficient_by_degree.get(exponent, ZERO) for exponent in range(self.get_degree(), -1, -1)]

    def divide_with_remainder(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Return the quotient and remainder by `divisor`. The remainder is `self` itself if no term is divisible."""
        leading_monomial = divisor.leading_monomial
        if leading_monomial and leading_monomial[0][0] not in self.get_variables():
            return _ZERO_POLYNOMIAL, self
        pending_factors = {
            monomial: factor
            for monomial in self.terms
            if (factor := _divide_monomials(monomial, leading_monomial)) is not None
        }
        if not pending_factors:
            return _ZERO_POLYNOMIAL, self
        quotient, remainder = {}, dict(self.terms)
        while pending_factors:
            consume_budget(5 * len(divisor.terms) + len(pending_factors))
            factor = pending_factors.pop(largest_monomial := max(pending_factors, key=_make_grlex_key))
            scale = quotient[factor] = remainder.pop(largest_monomial) / divisor.terms[leading_monomial]
            for monomial, coefficient in divisor.terms.items():
                if monomial is not leading_monomial:
                    product, coefficient = (
                        _multiply_monomials(factor, monomial),
                        -arithmetic.multiply_values(scale, coefficient),
                    )
                    if product not in remainder:
                        remainder[product] = coefficient
                        if (next_factor := _divide_monomials(product, leading_monomial)) is not None:
                            pending_factors[product] = next_factor
                    elif coefficient := arithmetic.add_values(remainder[product], coefficient):
                        remainder[product] = coefficient
                    else:
                        del remainder[product]
                        pending_factors.pop(product, None)
            _enforce_term_limit(remainder)
        return Polynomial(quotient), Polynomial(remainder)

    def compute_s_polynomial(self, other: Polynomial) -> Polynomial | None:
        """Return Buchberger's S-polynomial with `other`, or None if the leading monomials are coprime."""
        leading_monomials = self.leading_monomial, other.leading_monomial
        left_exponents, right_exponents = map(dict, leading_monomials)
        if left_exponents.keys().isdisjoint(right_exponents):
            return None
        lcm_monomial = tuple(
            sorted(
                {
                    name: max(left_exponents.get(name, 0), right_exponents.get(name, 0))
                    for name in left_exponents | right_exponents
                }.items()
            )
        )
        left_multiple, right_multiple = (
            polynomial
            * Polynomial(
                {_divide_monomials(lcm_monomial, leading_monomial) or (): 1 / polynomial.terms[leading_monomial]}
            )
            for polynomial, leading_monomial in zip((self, other), leading_monomials, strict=True)
        )
        difference = left_multiple - right_multiple
        difference.terms.pop(lcm_monomial, None)
        return difference


ONE_POLYNOMIAL, _ZERO_POLYNOMIAL = Polynomial.from_constant(ONE), Polynomial({})
