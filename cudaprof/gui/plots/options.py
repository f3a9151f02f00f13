"""A plot's options, as data. The panel and the command line are made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cudaprof.errors import CudaprofError

Options = Mapping[str, Any]
# The most choices that a list in the panel takes from a session.
MOST_OFFERED = 500
_ZOOM_FACTORS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000)
_SWITCHES = {"yes": True, "true": True, "on": True, "1": True, "no": False, "false": False, "off": False, "0": False}


@dataclass(frozen=True)
class Option:
    """A switch, whose default is a truth value, or a choice. `choices` has the title of each value.

    A choice without `choices` takes them from the session, and is not remembered. An error of the command line
    lists those by their titles, unless `listed_by_key` is set.
    """

    key: str
    title: str
    default: bool | str
    explanation: str
    choices: Mapping[str, str] = field(default_factory=dict)
    remembered: bool = True
    listed_by_key: bool = False

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    def parse(self, text: str) -> bool | str:
        """Returns the value that a text of the command line stands for."""
        word = text.lower()
        if self.is_switch:
            if word not in _SWITCHES:
                raise CudaprofError(f'{self.key} cannot be "{text}". It can be: yes, no.')
            return _SWITCHES[word]
        if not self.choices:
            return text
        if word not in self.choices:
            raise CudaprofError(f'{self.key} cannot be "{text}". It can be: {", ".join(self.choices)}.')
        return word


LEGEND = Option("legend", "Legend", True, "The names of the colours, longest total time first.")
CPU_TIME = Option("cpu", "CPU time", False, "The launch call's duration, plus the GPU time after it returned.")
HEIGHT_ZOOM = Option(
    "zoom",
    "Height zoom",
    "1",
    "Stretches the bars. Those that are cut off have their tips marked.",
    {str(factor): f"{factor:,}×" for factor in _ZOOM_FACTORS},
    remembered=False,
)
