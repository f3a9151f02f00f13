"""Ids that are made from content, so that the processes of a job agree on them without meeting."""

import hashlib


def hash64(text: str) -> int:
    """Returns an id for the text that is the same in every process."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
