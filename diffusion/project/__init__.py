"""The project around a file: which files it has, and what in them bears on a cursor. No torch."""
