"""Checks of a set-up. Each problem names the setting that fixes it, and no check changes anything."""
