"""Deterministic embeddings under which texts that share words are close."""

import functools
import hashlib
import re

import numpy as np

# Common English, and the words that the host wraps around every message.
IGNORED = frozenset(
    re.findall(
        r"\w+",
        "a about an and are as at be by can do does for from how i in is it me my of on or s that the this "
        "to was we what when where which who with you your "
        "ai assistant headline response text thoughts tool_args tool_name tool_result user user_message",
    )
)
SLOTS_PER_WORD = 4


def embed(text, dimension, length=1):
    """Earlier words weigh more, so a question still finds its memory with a long history behind it."""
    words = dict.fromkeys(word for word in re.findall(r"\w+", text.casefold()) if word not in IGNORED)
    vector = np.zeros(dimension)
    for rank, word in enumerate(words or [text]):
        for slot in _slots(word):
            vector[(slot >> 1) % dimension] += (1 if slot & 1 else -1) / (1 + rank / 6)
    return (length * vector / (np.linalg.norm(vector) or 1)).round(6).tolist()


@functools.lru_cache(maxsize=100_000)
def _slots(word):
    digest = hashlib.blake2b(word.encode(errors="replace"), digest_size=4 * SLOTS_PER_WORD).digest()
    return np.frombuffer(digest, dtype="<u4").tolist()
