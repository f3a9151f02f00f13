from dataclasses import dataclass


@dataclass(frozen=True)
class Incident:
    """Something that went wrong in a long job. Two with the same `cause` are the same kind of trouble.

    `size` tells which of those was worse, in any unit.
    """

    text: str
    cause: str
    size: int = 1
