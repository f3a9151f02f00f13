"""Reads and writes the <settings> of a project or a session."""

from lxml.etree import _Element as Element

from cudaprof.collector.counting import Counting
from cudaprof.collector.options.catalogue import COLLECTOR, NVTX_RANGE, REPEATS
from cudaprof.collector.options.values import Values, with_options
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.cpj.elements import add, add_text, child_text, child_texts, integer, read_child
from cudaprof.project.cpj.schema import option_attributes

# Any other option is left out while it has its default value.
_ALWAYS_WRITTEN = (COLLECTOR, REPEATS)


def read_settings(element: Element) -> Settings:
    """Reads an element that the schema allows. Raises `ValueError`, with the line, for a bad value."""
    try:
        without_options = Settings(
            program=child_text(element, "program") or "",
            arguments=child_texts(element, "argument"),
            working_folder=child_text(element, "working-folder"),
            environment=tuple(map(_name_and_value, child_texts(element, "variable"))),
            withheld=child_texts(element, "withheld-variable"),
            counting=read_child(element, "counters", _read_counting),
            host=element.get("host"),
            frame=integer(element, "frame"),
            source_map=tuple(map(_read_mapping, element.iterfind("source-map"))),
        )
        return with_options(without_options, _read_options(element))
    except CudaprofError as error:
        raise ValueError(f"line {element.sourceline}: {error}".removesuffix(".")) from error


def _name_and_value(assignment: str) -> tuple[str, str]:
    name, _, value = assignment.partition("=")
    return name, value


def _read_mapping(element: Element) -> tuple[str, str]:
    """Returns a folder where the program was built, and the same folder on this machine."""
    return child_text(element, "there") or "", child_text(element, "here") or ""


def _read_counting(element: Element) -> Counting:
    return Counting(
        counters=tuple(element.attrib["read"].split()),
        kernels=child_text(element, "kernels") or "",
        skip=int(element.attrib["skip"]),
        take=int(element.attrib["take"]),
    )


def _read_options(element: Element) -> Values:
    values: Values = {NVTX_RANGE: child_text(element, "nvtx-range")}
    for option, attribute in option_attributes().items():
        text = element.get(attribute)
        if text is not None:
            values[option] = option.kind.from_stored(text, option.name)
    return values


def add_settings(parent: Element, settings: Settings) -> None:
    element = add(parent, "settings", host=settings.host, frame=settings.frame)
    for option, attribute in option_attributes().items():
        value = option.value_in(settings)
        if value != option.default or option in _ALWAYS_WRITTEN:
            element.set(attribute, option.kind.to_stored(value))

    add_text(element, "program", settings.program)
    for argument in settings.arguments:
        add_text(element, "argument", argument)
    add_text(element, "working-folder", settings.working_folder)
    for name, value in settings.environment:
        add_text(element, "variable", f"{name}={value}")
    for name in settings.withheld:
        add_text(element, "withheld-variable", name)
    add_text(element, "nvtx-range", settings.selection.nvtx_range)
    if counting := settings.counting:
        counters = add(element, "counters", read=" ".join(counting.counters), skip=counting.skip, take=counting.take)
        add_text(counters, "kernels", counting.kernels or None)
    for there, here in settings.source_map:
        mapping = add(element, "source-map")
        add_text(mapping, "there", there)
        add_text(mapping, "here", here)
