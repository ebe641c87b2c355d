"""Finding the places that a user's latest edits have put out of step. It needs no torch."""
