"""Reads and writes the plain values of a .cpj: texts, numbers and flags."""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote, unquote

from lxml import etree
from lxml.etree import _Element as Element

T = TypeVar("T")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_child(parent: Element, tag: str, read: Callable[[Element], T]) -> T | None:
    """Returns what `read` makes of the child with this tag, or None if there is none."""
    child = parent.find(tag)
    return None if child is None else read(child)


def text_of(element: Element) -> str:
    """Returns an element's text as it was given to `add_text`."""
    text = element.text or ""
    if element.get("encoding"):
        return unquote(text, errors="surrogateescape")
    return text


def child_text(parent: Element, tag: str) -> str | None:
    return read_child(parent, tag, text_of)


def child_texts(parent: Element, tag: str) -> tuple[str, ...]:
    return tuple(text_of(child) for child in parent.iterfind(tag))


def integer(element: Element, attribute: str) -> int | None:
    text = element.get(attribute)
    return None if text is None else int(text)


def flag(element: Element, attribute: str) -> bool:
    return element.get(attribute, "").strip() in ("true", "1")


def add(parent: Element, tag: str, **attributes: object) -> Element:
    """Appends an element. Attributes that are None or False are left out, and `_` in their names becomes `-`."""
    element = etree.SubElement(parent, tag)
    for name, value in attributes.items():
        if value is None or value is False:
            continue
        text = "true" if value is True else str(value)
        element.set(name.replace("_", "-"), text)
    return element


def add_text(parent: Element, tag: str, text: str | None, **attributes: object) -> None:
    """Appends an element, unless `text` is None. A text that XML cannot hold is percent-encoded."""
    if text is None:
        return
    if _NOT_XML.search(text):
        element = add(parent, tag, encoding="percent", **attributes)
        element.text = quote(text, errors="surrogateescape")
    else:
        add(parent, tag, **attributes).text = text
