import pytest

from diffusion.text.checks import SYNTAX_ERROR, check_fills


@pytest.mark.parametrize(
    ("language", "text", "fills", "refused"),
    [
        ("python", "▮ += len(line)", ["count"], False),
        ("python", "▮ += len(line)", ["count += len(line)"], True),
        ("python", "▮ = []", ["numbers.sort()"], True),
        ("python", "▮\n    use(▮)", ["for row in rows:", "row"], False),
        ("python", "x = (1 ▮ 2", ["+"], False),
        ("python", "print(▮)", ["a))"], True),
        ("javascript", "f(a▮);", [", [b"], True),
        ("ruby", "puts(▮)", ['"a'], True),
        ("markdown", "See ▮.", ["1) this"], False),
    ],
)
def test_fills_that_break_the_code_are_refused(language, text, fills, refused):
    found = check_fills(language, "y = 1\n", text.split("▮"), fills, "\n")
    assert found == (SYNTAX_ERROR if refused else None)
