"""Ids that follow from content."""

import hashlib
import json


def short_hash(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]
