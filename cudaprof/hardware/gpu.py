"""What is known of one GPU, whether it is in this machine or in a session."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gpu:
    """A GPU. Its `identity` is its UUID, where that is known.

    Its `attributes` have CUDA's names, in lower case, and CUDA's units. Its `state`, such as clocks, comes from NVML.
    """

    identity: str
    name: str | None
    attributes: Mapping[str, int] = field(default_factory=dict, hash=False)
    state: Mapping[str, int | str] = field(default_factory=dict, hash=False)

    @property
    def compute_capability(self) -> tuple[int, int] | None:
        major = self.attributes.get("compute_capability_major")
        minor = self.attributes.get("compute_capability_minor")
        if major is None or minor is None:
            return None
        return major, minor
