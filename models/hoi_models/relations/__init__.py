"""Timed subject-predicate-object relations between tracks."""
