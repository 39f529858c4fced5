"""Root separation bounds, which prove that a sufficiently small algebraic number is zero.

See Burnikel, Funke, Mehlhorn, Schirra and Schmitt, "A Separation Bound for Real Algebraic Expressions" (2001).
"""

from collections.abc import Hashable
from math import prod
from typing import Any, NamedTuple


class AlgebraicBound(NamedTuple):
    """Bounds for a quotient of two algebraic integers, as bit lengths that hold for all of their conjugates."""

    numerator_bits: int
    denominator_bits: int
    extensions: frozenset[tuple[Hashable, int]] = frozenset()
    """A key and a degree for each field extension that is needed to express the number."""

    @staticmethod
    def from_rational(value: Any) -> "AlgebraicBound":
        """Return the bound of the rational `value`."""
        return AlgebraicBound(value.numerator.bit_length(), (value.denominator - 1).bit_length())

    def add(self, other: "AlgebraicBound") -> "AlgebraicBound":
        """Return the bound of a sum or difference."""
        return AlgebraicBound(
            max(self.numerator_bits + other.denominator_bits, other.numerator_bits + self.denominator_bits) + 1,
            self.denominator_bits + other.denominator_bits,
            self.extensions | other.extensions,
        )

    def multiply(self, other: "AlgebraicBound") -> "AlgebraicBound":
        """Return the bound of a product."""
        return AlgebraicBound(
            self.numerator_bits + other.numerator_bits,
            self.denominator_bits + other.denominator_bits,
            self.extensions | other.extensions,
        )

    def divide(self, other: "AlgebraicBound") -> "AlgebraicBound":
        """Return the bound of a quotient."""
        return self.multiply(other.raise_to_power(-1))

    def raise_to_power(self, exponent: int) -> "AlgebraicBound":
        """Return the bound of the power with the integer `exponent`."""
        bit_lengths = abs(exponent) * self.numerator_bits, abs(exponent) * self.denominator_bits
        return AlgebraicBound(bit_lengths[exponent < 0], bit_lengths[exponent >= 0], self.extensions)

    def take_root(self, degree: int, radicand_key: Hashable) -> "AlgebraicBound":
        """Return the bound of the principal root of `degree`. Only equal radicands may share a `radicand_key`."""
        return AlgebraicBound(
            (self.numerator_bits + (degree - 1) * self.denominator_bits) // degree + 1,
            self.denominator_bits,
            self.extensions | {(radicand_key, degree)},
        )

    def count_separation_bits(self) -> int:
        """Return b such that the number is zero if its absolute value is less than 2^-b."""
        field_degree = prod(degree for _, degree in self.extensions)
        return (field_degree - 1) * self.numerator_bits + self.denominator_bits
