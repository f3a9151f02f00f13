"""Errors meant for the user."""


class CudaprofError(Exception):
    """Bad input or an unusable machine. The message names the cause and, where there is one, the remedy."""


def explain(error: CudaprofError | OSError) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
