"""From raw files to events, and from events to sessions."""
