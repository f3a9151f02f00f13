"""The three styles in which kernel names are shown. Free of heavy imports, so that the command line starts fast."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum

from cudaprof.trace.names import base_name


class NameStyle(StrEnum):
    # As in "void scale<float>(float*)".
    FULL = "full"
    # As in "scale", which all instances of the template share.
    BASE = "base"
    # As in "scale_0", with a number only where several kernels have one base name.
    SUFFIX = "suffix"


def styled(names: Iterable[str], style: NameStyle) -> dict[str, str]:
    """Maps each full name to what it is called in `style`."""
    if style is NameStyle.FULL:
        return {name: name for name in names}
    base_names = {name: base_name(name) for name in sorted(set(names))}
    if style is NameStyle.BASE:
        return base_names
    return _with_suffixes(base_names)


def _with_suffixes(base_names: dict[str, str]) -> dict[str, str]:
    """Numbers the names that share a base name. "scale_0" is skipped if it is another kernel's base name."""
    names_by_base = defaultdict(list)
    for name, base in base_names.items():
        names_by_base[base].append(name)

    shown = dict(base_names)
    for base, names in names_by_base.items():
        if len(names) > 1:
            numbered = (f"{base}_{number}" for number in itertools.count())
            free = (text for text in numbered if text not in names_by_base)
            for name in names:
                shown[name] = next(free)
    return shown
