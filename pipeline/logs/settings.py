"""The `[sessions]` section."""

from pydantic import Field

from pipeline.section import Section


class SessionSettings(Section):
    gap_minutes: float = Field(30, gt=0, le=525_600)
    """A longer pause starts a new session, where the log has no session ids and no launch or close is set."""
    launch: list[str] = []
    """Actions that start a session."""
    close: list[str] = []
    """Actions that end a session."""
    drop_actions: list[str] = []
    """Actions to leave out of sessions, such as heartbeats. `*` stands for any text."""
    keep_actions: list[str] = []
    """Actions to keep, although `drop_actions` or a preset's own noise would drop them."""
    rename_actions: dict[str, str] = {}
    """New names by old name or pattern, applied before the other rules: `{ "zoom_*" = "zoom" }`."""
    drop_users: list[str] = []
    """Users to leave out of sessions, such as `"*@example.com"` for staff."""
