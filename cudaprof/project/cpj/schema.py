"""The XML attributes that hold the recording options in a .cpj, and the schema that allows those attributes."""

from typing import Any

from lxml import etree

from cudaprof.collector.options import catalogue
from cudaprof.collector.options.option import RecordingOption
from cudaprof.resources import RESOURCES

VERSION = "5"
_XS = "{http://www.w3.org/2001/XMLSchema}"

# These options keep the attribute names that existing projects have. Any other attribute is named after its option.
_FIXED_ATTRIBUTES: dict[RecordingOption[Any], str] = {
    catalogue.COLLECTOR: "collector",
    catalogue.REPEATS: "repeats",
    catalogue.TIME_LIMIT: "time-limit-s",
    catalogue.ALL_API_CALLS: "all-api-calls",
    catalogue.TRACE: "trace",
    catalogue.DELAY: "delay-s",
    catalogue.DURATION: "duration-s",
    catalogue.PROFILER_API: "profiler-api",
    catalogue.SKIP: "skip-kernels",
    catalogue.TAKE: "take-kernels",
}
# These options are stored in child elements of <settings>.
_IN_ELEMENTS = (
    catalogue.NVTX_RANGE,
    catalogue.COUNTERS,
    catalogue.COUNTERS_FOR,
    catalogue.COUNTERS_SKIP,
    catalogue.COUNTERS_TAKE,
)


def option_attributes() -> dict[RecordingOption[Any], str]:
    """Returns the options that are attributes of <settings>, with the attributes' names."""
    attributes = dict(_FIXED_ATTRIBUTES)
    for option in catalogue.OPTIONS:
        if option not in _IN_ELEMENTS:
            attributes.setdefault(option, option.dashed_name)
    return attributes


def schema() -> etree.XMLSchema:
    """Returns the format's schema, with the declared options' attributes in place of its `anyAttribute` wildcard.

    An option that we do not know is thus refused. If it were ignored, saving would lose it.
    """
    root = etree.fromstring((RESOURCES / f"cpj-{VERSION}.xsd").read_bytes())
    (settings,) = root.findall(f"{_XS}complexType[@name='Settings']")
    (wildcard,) = settings.findall(f"{_XS}anyAttribute")
    settings.remove(wildcard)
    for option, name in option_attributes().items():
        etree.SubElement(settings, f"{_XS}attribute", name=name, type=option.kind.xsd_type)
    return etree.XMLSchema(root)
