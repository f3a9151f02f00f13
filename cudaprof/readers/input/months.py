"""The English months in NVIDIA's dates. `strptime` would expect those of the user's locale."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def month_number(name: str) -> int:
    """Returns the number of a month, from 1. Raises `ValueError` for a name in another language."""
    return _MONTHS.index(name[:3].lower()) + 1
