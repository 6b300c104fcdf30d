"""From sessions and labels to every user's skill score."""
