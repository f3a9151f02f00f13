"""What the declaration of a recording option holds."""

import sys
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, TypeVar, cast

from cudaprof.collector.options.kinds import ValueKind
from cudaprof.collector.settings import Settings

T = TypeVar("T")


class OptionGroup(Enum):
    """A box of the settings dialog. Its value is the box's title."""

    RUN = "Run"
    RECORD_ONLY = "Record only"
    LONG_JOB = "For a job that runs for long"
    NSYS_TRACES = "With Nsight Systems, also trace"
    COUNTERS = "Read"
    COUNTED_LAUNCHES = "Of each kernel and launch configuration"


@dataclass(frozen=True, kw_only=True, eq=False)
class RecordingOption(Generic[T]):
    """One choice of how to record.

    The flag, the API's argument, the dialog's field, the attribute in the .cpj and the collector's
    variable all follow from it. Only the first five fields are needed.
    """

    # The API's keyword. With dashes, it is the flag and the attribute in the .cpj.
    name: str
    kind: ValueKind[T]
    default: T | None
    help: str
    # Its name in the dialog, in the session's properties and in messages.
    title: str

    # The environment variable that passes the value to the collector. `cudaprof env` offers only the options
    # that have a variable, since its program runs without a recorder to act on the others.
    # `Seconds` arrive as nanoseconds, so name such a variable ..._NS. A `Switch` arrives as 1 or 0.
    # The variable is not set while both the value and the default are off, zero or empty.
    variable: str | None = None
    # For `cudaprof env`, if `help` does not fit there.
    env_help: str | None = None
    # Whether its value decides what code runs, as a library's path would. The user must then agree to the value.
    chooses_code: bool = False
    # Whether the session's properties give it a row of its own when its value is not the default.
    is_listed: bool = True

    group: OptionGroup = OptionGroup.RUN
    # The position of its field in the group. By default it comes last.
    row: int = sys.maxsize
    # Whether its field needs its title beside it. The group's title may say enough.
    has_label: bool = True
    # For the dialog, if `help` does not fit there.
    tooltip: str | None = None
    # What the dialog's field shows in place of zero, or of no text.
    when_empty: str = ""

    # The attribute of `Settings` that holds it, such as "selection.delay_s". An option without
    # one is kept in `Settings.options_without_attribute`, and is read with `value_in`.
    attribute: str | None = None

    @property
    def dashed_name(self) -> str:
        return self.name.replace("_", "-")

    def value_in(self, settings: Settings) -> T | None:
        """Returns the option's value in these settings, which is its default if it was not given."""
        if self.attribute is None:
            return cast(T | None, dict(settings.options_without_attribute).get(self.name, self.default))
        holder: Any = settings
        for name in self.attribute.split("."):
            if holder is None:  # As `counting` is, if no counters are read.
                return self.default
            holder = getattr(holder, name)
        return cast(T | None, holder)
