"""The one error that is the user's to fix."""


class UserError(Exception):
    """Names the file, row or setting at fault and what to do about it. Printed with no traceback."""
