"""A plot's options, as data. The panel and the command line are made from them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from cudaprof.errors import CudaprofError

# The value of each of a plot's options, by its key.
Options = Mapping[str, Any]
# The most choices that a list in the panel takes from a session.
MOST_OFFERED = 500
_ZOOM_FACTORS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000)
_SWITCHES = {"yes": True, "true": True, "on": True, "1": True, "no": False, "false": False, "off": False, "0": False}


@dataclass(frozen=True)
class PlotOption:
    """An option of a plot. It is a switch if its default is a truth value, and else a choice."""

    key: str
    title: str
    _: KW_ONLY
    default: bool | str
    explanation: str
    # The title of each value. If a choice has none, its values come from the session, and it is not remembered.
    choices: Mapping[str, str] = field(default_factory=dict)
    # Whether its value is kept in the preferences, for every plot of its kind.
    remembered: bool = True
    # When the command line refuses a value, it lists the session's choices: by value if this is set, else by title.
    listed_by_key: bool = False
    # Whether this switch starts off in the window, whose tooltips make up for it, whatever it is in `cudaprof plot`.
    is_off_in_window: bool = False

    @property
    def default_in_window(self) -> bool | str:
        return False if self.is_off_in_window else self.default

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


LEGEND = PlotOption("legend", "Legend", default=True, explanation="The names of the colours, longest total time first.")
CPU_TIME = PlotOption(
    "cpu", "CPU time", default=False, explanation="The launch call's duration, plus the GPU time after it returned."
)
HEIGHT_ZOOM = PlotOption(
    "zoom",
    "Height zoom",
    default="1",
    explanation="Stretches the bars. Those that are cut off have their tips marked.",
    choices={str(factor): f"{factor:,}×" for factor in _ZOOM_FACTORS},
    remembered=False,
)
