"""Scores of a scene against a reference."""
