"""The user's settings, and the policy on protected files. Nothing here loads torch."""
