"""From activity events to segment models and Virtual Interest Groups."""
