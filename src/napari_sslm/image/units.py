"""Length units, under the names that files and napari use."""

_METRES = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
_PREFIXES = {"nano": "nm", "micro": "um", "milli": "mm", "centi": "cm", "": "m"}
_NAMES = (
    {short: short for short in _METRES}
    | {prefix + word: short for prefix, short in _PREFIXES.items() for word in ("meter", "metre")}
    | dict.fromkeys(("micron", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m"), "um")
)


def length_unit(name: object) -> str | None:
    """The short name of a length unit, or None for pixels and anything else that is no length."""
    text = str(name).strip().lower()
    return _NAMES.get(text.removesuffix("s") if len(text) > 3 else text)


def conversion(source: str | None, target: str | None) -> float:
    """What a length in `source` is multiplied by to be in `target`; 1 where either is unknown."""
    return _METRES[source] / _METRES[target] if source and target else 1.0
