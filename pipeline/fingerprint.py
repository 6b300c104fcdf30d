"""Telling whether something has changed without keeping it."""

import hashlib
import json


def fingerprint(*values: object) -> str:
    """A short digest of JSON-like values. Anything else counts by its `str`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
