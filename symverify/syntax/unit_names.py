"""The table of everyday unit names. `algebra.units` parses unit text and converts between units."""

from typing import NamedTuple

from .scientific_units import find_scientific_unit


class UnitEntry(NamedTuple):
    """The dimension and size of a named unit."""

    dimension: str
    size: str
    """The size in the dimension's base unit, as a decimal numeral."""


_UNIT_NAMES_BY_SIZE = {
    "length": {
        "0.001": "mm millimeter millimetre 毫米",
        "0.01": "cm centimeter centimetre 厘米",
        "0.1": "dm decimeter 分米",
        "1": "m meter metre 米",
        "1000": "km kilometer kilometre 千米 公里",
        "0.0254": "in inch inches",
        "0.3048": "ft foot feet",
        "0.9144": "yd yard",
        "1609.344": "mi mile",
    },
    "mass": {
        "0.001": "mg milligram",
        "1": "g gram 克",
        "1000": "kg kilogram kilo 千克 公斤",
        "1000000": "tonne 吨",
        "28.349523125": "oz ounce",
        "453.59237": "lb pound",
        "907184.74": "ton",
    },
    "time": {
        "0.001": "ms millisecond",
        "1": "s sec second 秒",
        "60": "min minute 分钟",
        "3600": "h hr hour 小时",
        "86400": "day 天",
        "604800": "week 周",
    },
    "calendar": {"1": "month 个月", "12": "year yr 年", "120": "decade", "1200": "century centuries"},
    "volume": {
        "0.001": "ml mL milliliter millilitre 毫升",
        "1": "l L liter litre 升",
        "0.00492892159375": "tsp teaspoon",
        "0.01478676478125": "tbsp tablespoon",
        "0.2365882365": "cup",
        "0.473176473": "pint",
        "0.946352946": "quart",
        "3.785411784": "gal gallon",
    },
    "dollar": {"0.01": "cent penny pennies ¢", "0.05": "nickel", "0.1": "dime", "0.25": "quarter", "1": "$ dollar USD"},
    "euro": {"1": "€ euro"},
    "yuan": {"1": "¥ yuan 元", "0.1": "角", "10000": "万元", "100000000": "亿元"},
    "rupee": {"1": "₹ Rs rupee", "0.01": "paise"},
    "sterling": {"1": "£", "0.01": "pence"},
    "count": {
        "2": "pair",
        "12": "dozen",
        "100": "hundred",
        "1000": "thousand",
        "10000": "万",
        "100000": "lakh",
        "1000000": "million",
        "10000000": "crore",
        "100000000": "亿",
        "1000000000": "billion",
        "1000000000000": "trillion",
    },
}

UNITS: dict[str, UnitEntry] = {
    name + plural_suffix: UnitEntry(dimension, size)
    for plural_suffix in ("s", "")
    for dimension, sizes in _UNIT_NAMES_BY_SIZE.items()
    for size, names in sizes.items()
    for name in names.split()
    if not plural_suffix or len(name) > 1
}


def is_unit_word(word: str) -> bool:
    """Return whether `word` is a key of `UNITS`, or a scientific unit with an optional common prefix."""
    return word in UNITS or find_scientific_unit(word) is not None
