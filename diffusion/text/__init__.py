"""Source code as text: languages, syntax, brackets and edits. Nothing here loads torch."""
