"""Makes the leaves of the tree that describes the pipeline's state. A fact is a node with a value and no members."""

from typing import Any

from .capture import Capture
from .protocol import Role, SentNode


def fact(name: str, value: Any, role: Role = Role.OTHER) -> SentNode:
    """Returns a node for a switch, a text, a number or a list of numbers."""
    if isinstance(value, bool):
        value = "on" if value else "off"
    elif not isinstance(value, (str, list)):
        value = [value]
    return SentNode(name, value, role=role)


def facts(values_by_name: dict[str, Any]) -> list[SentNode]:
    return [fact(name, value) for name, value in values_by_name.items()]


def resource_text(capture: Capture, resource: Any) -> str:
    """Returns a resource's name, and for a texture also its shape, as in `canvas, 1280×720 R8G8B8A8_UNORM`."""
    name = capture.name(resource)
    texture = capture.textures.get(resource)
    if not texture:
        return name
    size = f"{texture.width}×{texture.height}"
    if texture.dimension > 2:
        size += f"×{texture.depth}"
    parts = [name, f"{size} {texture.format.Name()}"]
    counts = {"levels": texture.mips, "layers": texture.arraysize, "samples": texture.msSamp}
    parts += [f"{count} {what}" for what, count in counts.items() if count > 1]
    return ", ".join(parts)
