"""The one error that is the user's to fix, and keeping passwords out of what is said."""

import re

PASSWORD_IN_URI = re.compile(r"://[^/:@\s]*:\S*@")


class UserError(Exception):
    """Names the file, row or setting at fault and what to do about it. Printed with no traceback."""


def redacted(text: str) -> str:
    return PASSWORD_IN_URI.sub("://***@", text)
