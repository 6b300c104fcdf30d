"""A file's fault, as opposed to a setting's."""

from pipeline.errors import UserError


class DamagedFileError(UserError):
    """A file that is cut short, corrupt or past a limit. None of its rows can be trusted."""
