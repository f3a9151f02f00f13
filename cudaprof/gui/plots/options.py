"""A plot's options, as data. The panel and the command line are made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cudaprof.errors import CudaprofError

Options = Mapping[str, Any]
MOST_OFFERED = 500
_ZOOM_FACTORS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 50_000)
_SWITCHES = {"yes": True, "true": True, "on": True, "1": True, "no": False, "false": False, "off": False, "0": False}


@dataclass(frozen=True)
class Option:
    """A switch or a choice. A choice without `choices` takes them from the session, and is not remembered."""

    key: str
    title: str
    default: bool | str
    explanation: str
    choices: Mapping[str, str] = field(default_factory=dict)
    remembered: bool = True

    def parse(self, text: str) -> bool | str:
        known = _SWITCHES if isinstance(self.default, bool) else {key: key for key in self.choices}
        if known and text.lower() not in known:
            raise CudaprofError(
                f'{self.key} cannot be "{text}". It can be: {", ".join(self.choices or ("yes", "no"))}.'
            )
        return known[text.lower()] if known else text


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
