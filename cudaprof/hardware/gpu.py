"""What is known of one GPU, whether it is in this machine or in a session."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gpu:
    """`attributes` have CUDA's names, in lower case, and its units. `state` comes from NVML."""

    identity: str
    name: str | None
    attributes: Mapping[str, int] = field(default_factory=dict, hash=False)
    state: Mapping[str, int | str] = field(default_factory=dict, hash=False)

    @property
    def compute_capability(self) -> tuple[int, int] | None:
        major, minor = (self.attributes.get(f"compute_capability_{part}") for part in ("major", "minor"))
        return None if major is None or minor is None else (major, minor)
