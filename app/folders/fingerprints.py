"""Recognising a text again without keeping it."""

import hashlib


def fingerprint(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=5).hexdigest()
