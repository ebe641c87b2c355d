"""Judging proposed fills: scoring them, ranking them, and deciding how much to show."""
