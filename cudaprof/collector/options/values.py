"""Puts the values of options into settings, and takes them out for the collector and for display."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cudaprof.collector.counting import counting_of
from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.option import RecordingOption
from cudaprof.collector.settings import Settings
from cudaprof.trace.selection import Selection

Values = dict[RecordingOption[Any], Any]


class ShownOption(NamedTuple):
    """An option and its value, worded for reading."""

    title: str
    text: str


def parse_options(given: Mapping[str, Any]) -> Values:
    """Parses what flags or keywords gave. `given` is keyed by the options' names, and None in it means not given."""
    values: Values = {}
    for option in OPTIONS:
        if given.get(option.name) is not None:
            values[option] = option.kind.parse(given[option.name], option.name)
    return values


def with_options(settings: Settings, values: Values) -> Settings:
    """Returns the settings with these values, or raises `CudaprofError` for a bad one.

    Options that are not named keep the values that they have.
    """
    # A value is kept in an attribute of `Settings`, in an attribute of one of its parts, or in a list for options
    # without an attribute. Only the last are checked here, since each class checks its own attributes.
    without_attribute = []
    in_settings: dict[str, Any] = {}
    in_parts: dict[str, dict[str, Any]] = {"selection": {}, "counting": {}}
    for option in OPTIONS:
        value = values.get(option, option.value_in(settings))
        if option.attribute is None:
            if value != option.default:
                option.kind.check(value, option.title)
                without_attribute.append((option.name, value))
        elif "." in option.attribute:
            part, name = option.attribute.split(".")
            in_parts[part][name] = value
        else:
            in_settings[option.attribute] = value
    return replace(
        settings,
        **in_settings,
        selection=Selection(**in_parts["selection"]),
        counting=counting_of(**in_parts["counting"]),
        options_without_attribute=tuple(without_attribute),
    )


def changed_options(settings: Settings) -> Values:
    """Returns the options that do not have their defaults."""
    values = {option: option.value_in(settings) for option in OPTIONS}
    return {option: value for option, value in values.items() if value != option.default}


def option_variables(settings: Settings) -> dict[str, str]:
    """Returns the collector's variables, in alphabetical order.

    A value that is off, zero or empty gets a variable only if the option's default is none of those.
    """
    variables = {}
    for option in OPTIONS:
        value = option.value_in(settings)
        if option.variable and value is not None and (value or option.default):
            variables[option.variable] = option.kind.to_variable(value)
    return dict(sorted(variables.items()))


def listed_options(settings: Settings) -> list[ShownOption]:
    """Returns the rows that a session's properties have for single options."""
    rows = []
    for option, value in changed_options(settings).items():
        if option.is_listed:
            rows.append(ShownOption(option.title, option.kind.describe(value)))
    return rows


def flags_choosing_code(settings: Settings) -> list[str]:
    """Returns the options that the user must have agreed to, each as a flag with its exact value.

    An option at its default is left out, so that adding a new option to cudaprof voids no earlier agreement.
    """
    flags = []
    for option, value in changed_options(settings).items():
        if option.chooses_code:
            flags.append(f"--{option.dashed_name} {shlex.quote(option.kind.to_stored(value))}")
    return flags
