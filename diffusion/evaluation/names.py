"""The benchmarks and splits by name. The command line reads this, so it imports nothing."""

HUMANEVAL = {
    "single-line": "SingleLineInfilling",
    "few-lines": "MultiLineInfilling",
    "multi-line": "MultiLineInfilling",
    "random-span": "RandomSpanInfilling",
    "random-span-light": "RandomSpanInfillingLight",
}
"""Each set's file. The few-lines set is the multi-line tasks of two or three non-blank lines."""
REVISIONS = ("repair", "rewrite", "fill")
BENCHMARKS = (*HUMANEVAL, *REVISIONS, "slips", "instructions", "holes", "typist", "next-edit")
SPLITS = ("report", "tune", "all")
LENGTHS = ("unknown", "oracle", "fixed")
