import pint
import pytest
from gmpy2 import mpq

import symverify as sv
from symverify.algebra.budget import Budget
from symverify.algebra.evaluation import evaluate_expression
from symverify.algebra.units.parser import parse_multiplicative_unit, parse_unit
from symverify.algebra.units.quantity import QuantityExpression, evaluate_quantity
from symverify.extraction.questions import find_counted_noun
from symverify.grading.clustering import group_answers
from symverify.syntax import nodes as n
from symverify.syntax.scientific_units import UNITS_BY_NAME, UNITS_BY_SYMBOL


@pytest.mark.parametrize(
    ("amount", "source", "target", "expected"),
    [
        ("5", "kJ", "J", "5000"),
        ("72", "km/h", "m s^{-1}", "20"),
        ("60", "mph", "feet per second", "88"),
        ("100", "°C", "degrees Fahrenheit", "212"),
        ("26.85", r"^\circ C", "K", "300"),
        ("1", "kWh", "MJ", "3.6"),
        ("4.7", r"k\Omega", "ohms", "4700"),
        ("2", "square feet of carpet", "in^2", "288"),
        ("1", "L", "cm^3", "1000"),
        ("1", "N", "kg m/s^2", "1"),
        ("1", "J/(kg K)", "J/(g °C)", "0.001"),
        ("2", "kNm", "J", "2000"),
        ("5", "ms^-1", "km/h", "18"),
        ("5", "ms^-1", "Hz", "5000"),
        ("5", "W/mK", "W/(cm K)", "0.05"),
        ("1", "gcm^-3", "kg/m^3", "1000"),
        ("120", "rpm", "Hz", "2"),
        ("1", "acre", "square feet", "43560"),
        ("3", "GB", "MB", "3000"),
        ("1", "Mg", "mg", "1000000000"),
        ("250", "cents", "$", "2.5"),
        ("1", "hectare", "平方米", "10000"),
    ],
)
def test_conversions_are_exact(amount, source, target, expected):
    with Budget():
        assert evaluate_expression(QuantityExpression(n.Number(amount), source).convert_to(target)) == mpq(expected)


@pytest.mark.parametrize(("source", "target"), [("N", "J"), ("$", "€"), ("m/s", "m"), ("MB", "rad")])
def test_different_dimensions_are_not_converted(source, target):
    assert parse_unit(source).dimensions != parse_unit(target).dimensions
    assert QuantityExpression(n.Number("1"), source).convert_to(target) == n.Number("1")


@pytest.mark.parametrize("text", ["cats", "squares", "$ per box", "°C"])
def test_labels_open_rates_and_offset_units_are_not_multiplicative(text):
    assert parse_multiplicative_unit(text) is None


@pytest.mark.parametrize(
    ("formula", "value", "dimensions"),
    [
        ("2 hours + 30 minutes", 9000, {"[time]": 1}),
        ("(36 kilometers) / (2 hours)", 5, {"[length]": 1, "[time]": -1}),
        ("(3 meters)^2", 9, {"[length]": 2}),
        ("(3 meters)^0", 1, {}),
    ],
)
def test_evaluate_quantity_returns_base_units(formula, value, dimensions):
    with Budget():
        assert evaluate_quantity(sv.parse(formula)) == (value, frozenset(dimensions.items()))


def test_evaluate_quantity_rejects_mixed_dimensions_and_unknown_labels():
    with Budget():
        assert evaluate_quantity(sv.parse("2 hours + 3 meters")) is None
        assert evaluate_quantity(sv.parse("2 dozen + 3 eggs")) is None
        assert evaluate_quantity(sv.parse("2 dozen + 3 eggs"), ignore_unknown_labels=True).value == 27


@pytest.mark.parametrize(
    ("line", "expected_code"),
    [
        ("60 min × 2 = 120 hours", "false-arithmetic"),
        ("3 packs + 2 pencils = 5 pencils", "undecided"),
        ("120 miles / 2 hours = 61", "false-arithmetic"),
        ("3:00 PM + 90 minutes = 4:30 PM", "computed"),
        ("3:00 PM + 90 minutes = 4:40 PM", "false-arithmetic"),
        ("8:00 AM + 60 / (2 liters per minute) = 8:30 AM", "undecided"),
        ("3:00 PM + 5 years = 3:01 PM", "undecided"),
        ("3:00 PM + 120 dollars per hour = 5:00 PM", "undecided"),
    ],
)
def test_step_codes_with_units(line, expected_code):
    assert [check["code"] for check in sv.verify(line).to_dict()["steps"][0]["checks"]] == [expected_code]


@pytest.mark.parametrize("answers", [["3 cm^3", "0.003 liters"], [r"72 \text{ km/h}", r"20 \text{ m/s}"]])
def test_equal_quantities_in_compound_units_are_grouped(answers):
    assert group_answers(answers) == [[0, 1]]


@pytest.mark.parametrize(("answer", "requested_unit"), [("500 mL", "liters"), ("500 grams", "kilograms")])
def test_a_bare_number_is_grouped_in_the_requested_unit(answer, requested_unit):
    assert group_answers(["0.5", answer], f"How many {requested_unit} are left?") == [[0, 1]]


@pytest.mark.parametrize(("noun", "expected"), [("squares", "squares"), ("hours", None), ("sqft", None)])
def test_a_unit_is_not_a_counted_noun(noun, expected):
    assert find_counted_noun(f"How many {noun} are there?") == expected


def test_scientific_units_agree_with_pint():
    registry = pint.UnitRegistry()
    # In Pint, these are 2π radians per minute, the US survey acre, a kibitonne and a unit of the Gaussian system.
    excluded_names = {"rpm", "acre", "kibit", "gauss"}
    names = [name for name in UNITS_BY_SYMBOL | UNITS_BY_NAME if name in registry and name not in excluded_names]
    assert len(names) > 600
    for name in names:
        zero, one = (registry.Quantity(amount, name).to_root_units() for amount in (0, 1))
        unit = parse_unit(name)
        assert float(unit.scale) == pytest.approx(one.magnitude - zero.magnitude, rel=1e-9, abs=0), name
        assert float(unit.offset) == pytest.approx(zero.magnitude), name
        assert {item for item in unit.dimensions if item[0].startswith("[")} == set(one.dimensionality.items()), name
