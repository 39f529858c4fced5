"""The table of scientific units and their prefixes. Everyday units are in `unit_names`."""

from typing import NamedTuple


class ScientificUnit(NamedTuple):
    """A unit that equals `prefix * size * base_units`, with its zero at `offset`."""

    prefix: str
    size: str
    """A decimal numeral, or a quotient of two."""
    base_units: str
    """A product of powers of kg, m, s, A, K, mol, rad and bit."""
    offset: str = "0"


_FORCE, _PRESSURE, _ENERGY, _POWER = "kg m s^-2", "kg m^-1 s^-2", "kg m^2 s^-2", "kg m^2 s^-3"

# Each row has the symbols, the names, and the fields of `ScientificUnit` after `prefix`.
_PREFIXABLE_UNITS = (
    ("m", "meter metre", "1", "m"),
    ("g", "gram", "0.001", "kg"),
    ("s", "second", "1", "s"),
    ("L", "liter litre", "0.001", "m^3"),
    ("A", "ampere amp", "1", "A"),
    ("K", "kelvin", "1", "K"),
    ("mol", "mole", "1", "mol"),
    ("rad", "radian", "1", "rad"),
    ("N", "newton", "1", _FORCE),
    ("Pa", "pascal", "1", _PRESSURE),
    ("bar", "", "1e5", _PRESSURE),
    ("J", "joule", "1", _ENERGY),
    ("eV", "electronvolt", "1.602176634e-19", _ENERGY),
    ("cal", "calorie", "4.184", _ENERGY),
    ("Wh", "", "3600", _ENERGY),
    ("W", "watt", "1", _POWER),
    ("C", "coulomb", "1", "A s"),
    ("Ah", "", "3600", "A s"),
    ("V", "volt", "1", "kg m^2 s^-3 A^-1"),
    ("Ω", "ohm", "1", "kg m^2 s^-3 A^-2"),
    ("F", "farad", "1", "kg^-1 m^-2 s^4 A^2"),
    ("H", "henry", "1", "kg m^2 s^-2 A^-2"),
    ("T", "tesla", "1", "kg s^-2 A^-1"),
    ("Wb", "", "1", "kg m^2 s^-2 A^-1"),
    ("Hz Bq", "hertz", "1", "s^-1"),
    ("Sv Gy", "", "1", "m^2 s^-2"),
    ("pc", "parsec", "3.0856775814913673e16", "m"),
    ("", "lightyear", "9460730472580800", "m"),
    ("", "erg", "1e-7", _ENERGY),
    ("", "dyne", "1e-5", _FORCE),
    ("", "bit", "1", "bit"),
    ("", "byte", "8", "bit"),
)
_UNPREFIXED_UNITS = (
    ("Å", "angstrom", "1e-10", "m"),
    ("ha", "hectare", "1e4", "m^2"),
    ("", "acre", "4046.8564224", "m^2"),
    ("dL dl", "", "1e-4", "m^3"),
    ("floz", "", "2.95735295625e-5", "m^3"),
    ("", "knot", "1852/3600", "m s^-1"),
    ("rpm", "", "1/60", "s^-1"),
    ("hPa", "", "100", _PRESSURE),
    ("atm", "atmosphere", "101325", _PRESSURE),
    ("psi", "", "4.4482216152605/0.00064516", _PRESSURE),
    ("mmHg", "", "133.322387415", _PRESSURE),
    ("Torr", "torr", "101325/760", _PRESSURE),
    ("dyn", "", "1e-5", _FORCE),
    ("fm", "fermi", "1e-15", "m"),
    ("", "gauss", "1e-4", "kg s^-2 A^-1"),
    ("hp", "horsepower", "745.69987158227022", _POWER),
    ("degC", "", "1", "K", "273.15"),
    ("degF", "", "5/9", "K", "2298.35/9"),
)
_INFORMATION_UNITS = (("B", "", "8", "bit"), ("bit", "", "1", "bit"), ("bps", "", "1", "bit s^-1"))

_NO_PREFIX = {"": "1"}
_SYMBOL_PREFIXES = _NO_PREFIX | {
    prefix: f"1e{exponent}"
    for prefix, exponent in zip("pnµumckMGT", (-12, -9, -6, -6, -3, -2, 3, 6, 9, 12), strict=True)
}
_NAME_PREFIXES = _NO_PREFIX | {
    prefix: f"1e{exponent}"
    for prefix, exponent in zip(
        "pico nano micro milli centi deci hecto kilo mega giga tera".split(),
        (-12, -9, -6, -3, -2, -1, 2, 3, 6, 9, 12),
        strict=True,
    )
}
_INFORMATION_PREFIXES = {prefix: _SYMBOL_PREFIXES[prefix] for prefix in "kMGT"} | {
    prefix: str(1024**exponent) for prefix, exponent in (("ki", 1), ("Ki", 1), ("Mi", 2), ("Gi", 3), ("Ti", 4))
}

UNITS_BY_SYMBOL: dict[str, ScientificUnit] = {
    prefix + symbol: ScientificUnit(factor, *definition)
    for rows, prefixes in (
        (_PREFIXABLE_UNITS, _SYMBOL_PREFIXES),
        (_UNPREFIXED_UNITS, _NO_PREFIX),
        (_INFORMATION_UNITS, _INFORMATION_PREFIXES),
    )
    for symbols, _, *definition in rows
    for symbol in symbols.split()
    for prefix, factor in prefixes.items()
}
UNITS_BY_NAME: dict[str, ScientificUnit] = {
    prefix + name: ScientificUnit(factor, *definition)
    for rows, prefixes in ((_PREFIXABLE_UNITS, _NAME_PREFIXES), (_UNPREFIXED_UNITS, _NO_PREFIX))
    for _, names, *definition in rows
    for name in names.split()
    for prefix, factor in prefixes.items()
}


def find_scientific_unit(word: str) -> ScientificUnit | None:
    """Return the unit whose symbol is `word`, or whose name is `word` in any case and number, or None."""
    name = word.lower()
    return UNITS_BY_SYMBOL.get(word) or UNITS_BY_NAME.get(name) or UNITS_BY_NAME.get(name.removesuffix("s"))
