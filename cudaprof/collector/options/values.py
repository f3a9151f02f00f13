"""Puts the values of options into settings, and takes them out for the collector and the reader."""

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
    """Returns the values for what flags or keywords gave, by the options' names. None is no value."""
    values: Values = {}
    for option in OPTIONS:
        if given.get(option.name) is not None:
            values[option] = option.kind.parse(given[option.name], option.name)
    return values


def with_options(settings: Settings, values: Values) -> Settings:
    """Returns the settings with these values, or raises `CudaprofError` for a bad one.

    Options that are not named keep the values that they have.
    """
    further_options = []
    # The attributes of the settings themselves, and of each of their two parts.
    attributes: dict[str, dict[str, Any]] = {"": {}, "selection": {}, "counting": {}}
    for option in OPTIONS:
        value = values.get(option, option.value_in(settings))
        if option.attribute:  # The class that has the attribute checks it.
            part, _, name = option.attribute.rpartition(".")
            attributes[part][name] = value
        elif value != option.default:
            option.kind.check(value, option.title)
            further_options.append((option.name, value))
    return replace(
        settings,
        **attributes[""],
        selection=Selection(**attributes["selection"]),
        counting=counting_of(**attributes["counting"]),
        further_options=tuple(further_options),
    )


def changed_options(settings: Settings) -> Values:
    """Returns the options that do not have their defaults."""
    values = {option: option.value_in(settings) for option in OPTIONS}
    return {option: value for option, value in values.items() if value != option.default}


def option_variables(settings: Settings) -> dict[str, str]:
    """Returns the collector's variables, in alphabetical order. What is off, zero or empty has none."""
    variables = {}
    for option in OPTIONS:
        value = option.value_in(settings)
        if option.variable and value:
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

    One that has its default is left out, so that declaring it voids no earlier agreement.
    """
    flags = []
    for option, value in changed_options(settings).items():
        if option.chooses_code:
            flags.append(f"--{option.dashed_name} {shlex.quote(option.kind.to_stored(value))}")
    return flags
