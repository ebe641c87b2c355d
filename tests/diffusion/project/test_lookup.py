"""Finding what a project has that bears on a cursor."""

import random

import pytest

from diffusion.api import MOST_EXCERPTS
from diffusion.project.files import Entry
from diffusion.project.index import ProjectIndex
from diffusion.project.lookup import Neighbourhood, spellings
from diffusion.settings.settings import Settings
from diffusion.text.ngrams import endings, flattened, occurrences

UTILS = 'def split_csv(value):\n    """Split at commas."""\n    return value.split(",")\n'


def neighbourhood(files, above="", recent=()):
    entries = [Entry.of(name, text) for name, text in files.items()]
    return Neighbourhood(entries, "src/app.py", above, "", recent)


@pytest.mark.parametrize("saved", [UTILS, "\ufeff" + UTILS.replace("\n", "\r\n")])
@pytest.mark.parametrize("typed", ["items = spl", "items = split_c", "x = 1\r\n\tsplit_csv("])
def test_a_name_is_found_from_its_first_letters(saved, typed):
    [match] = neighbourhood({"utils.py": saved, "other.py": "unsplit = 1\n"}).matches(typed)
    assert (match.file, match.text) == ("utils.py", flattened(UTILS))


def test_the_longest_match_survives_any_number_of_short_ones():
    files = {f"{n}.py": "a.write(x)\n" * 20 for n in range(200)}
    files["z/far.py"] = "if ready:\n    stream.write(payload)\n"
    found = neighbourhood(files).matches("if ready:\n        stream.write(")
    assert found[0].file == "z/far.py" and len(found) <= MOST_EXCERPTS


def test_open_files_come_first_and_then_near_ones():
    files = dict.fromkeys(["a/b/far.py", "src/near.py", "c/d/open.py"], "x = 1\n")
    order = [each.name for each in neighbourhood(files, recent=["c/d/open.py"]).files]
    assert order == ["src/app.py", "c/d/open.py", "src/near.py", "a/b/far.py"]


def test_a_passage_shares_the_rare_words_above_the_cursor():
    filler = "value = compute(value)\n" * 60
    files = {"a.py": filler, "b.py": filler + "formatter.write_usage(prog)\ncheck(it)\n" + filler}
    [first, *_] = neighbourhood(files, "value = 1\nformatter.write_usage(name)\n").passages()
    assert first.file == "b.py" and "write_usage(prog)\ncheck(it)" in first.text


def test_every_ending_occurs_in_its_own_text_however_that_is_indented():
    rng = random.Random(0)
    for _ in range(300):
        lines = ["".join(rng.choices(["ab", "é", "_", " ", "(", "."], k=6)) + "x" for _ in range(5)]
        text = flattened("\r\n\t \r\n\t".join(lines))
        for _, ngram in endings("\n    ".join(lines)):
            assert len(text) in occurrences(ngram, text)


def test_of_too_large_a_project_the_nearest_files_are_taken(tmp_path):
    for name in ("a/one.py", "a/b/two.py", "c/d/three.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(UTILS)
    index = ProjectIndex(tmp_path, "python", most_bytes=2 * len(UTILS))
    index.scan(tmp_path / "a/b/new.py", Settings())
    assert list(index.entries) == ["a/b/two.py", "a/one.py"]


def test_a_rare_name_is_looked_up_as_it_is_spelled_or_else_nearly_so():
    files = [Entry.of("shop.py", "def settle_ledger(day):\n    return open_till(day)\n")]
    found = spellings(files, "main.py", "", "settle_ledgr(open_till(unheard_of))", "")
    assert [each.text for each in found] == ["def settle_ledger(day):", "    return open_till(day)"]
