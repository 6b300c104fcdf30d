"""Event types are matched loosely, by the settings and the kernels alike."""

import re


def type_key(event_type: str) -> str:
    """`StartApplication`, `start_application` and `START APPLICATION` are one type."""
    return re.sub(r"[\s_-]", "", event_type).casefold()
