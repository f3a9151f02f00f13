"""Errors meant for the user."""

from enum import StrEnum
from typing import TypeVar

Choice = TypeVar("Choice", bound=StrEnum)


class CudaprofError(Exception):
    """Bad input or an unusable machine. The message names the cause and, where there is one, the remedy."""


def explain(error: CudaprofError | OSError) -> str:
    """Words an error for the user, without the `[Errno N]` of an OSError."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."


def choice(choices: type[Choice], text: str, what: str) -> Choice:
    """Returns the choice that the text names, or raises an error that lists all choices and calls them `what`."""
    if text not in tuple(choices):
        raise CudaprofError(f'There is no {what} "{text}". There are: {", ".join(choices)}.')
    return choices(text)
