"""What the project adds to ghost text, with real weights."""

import pytest
from asking import request

from diffusion.project.files import Entry
from diffusion.project.lookup import informed

UTILS = 'def split_csv(value):\n    """Split at commas."""\n    return value.split(",")\n'
FILLER = "".join(f"LIMIT_{number} = {number}\n" for number in range(900))


def ghost_text(engine, name, text, **others):
    asked = request(text, language=name, automatic=True)
    entries = [Entry.of(*each) for each in others.items()]
    return engine.answer(informed(asked, entries, name, asked.prefix, asked.suffix))


def test_a_name_from_another_file_is_completed_and_its_file_named(engine):
    text = "def convert(self, value):\n    items = split_c▮\n"
    reply = ghost_text(engine, "types.py", text, utils=UTILS)
    assert reply.fill.startswith("sv") and reply.sources == ["utils"]


def test_a_name_from_far_below_is_completed(engine):
    text = (
        f"def make(kind):\n    return convert_▮\n\n{FILLER}\ndef convert_zebra(kind):\n    pass\n"
    )
    assert ghost_text(engine, "types.py", text).fill.startswith("zebra")


def test_lines_that_the_project_repeats_come_whole_in_few_passes(engine):
    setup = "    formatter = HelpFormatter(width=72)\n    formatter.write_usage(PROGRAM, ARGS)\n"
    setup += "    actual = formatter.getvalue()\n"
    twins = "\n\n".join(
        f"def test_{name}():\n{setup}" for name in ("short", "long", "empty", "odd", "tall")
    )
    text = f"{twins}\n\ndef test_wide():\n    formatter = HelpFormatter(width=72)\n    f▮\n"
    reply = ghost_text(engine, "test_usage.py", text)
    assert reply.fill == setup.partition("\n    f")[2].rstrip() and reply.passes <= 8


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ci.yml", "steps:\n  - name: Install the compiler\n    uses: acme/s▮etup-zed@v7\n"),
        ("a.json", '{\n  "engines": {},\n  "zedV▮ersion": "4.1"\n}\n'),
        ("a.sql", "SELECT customer, amount\nFROM zed_▮orders;\n"),
        ("a.sh", 'set -o pipefail\ncd "$ZED_H▮OME_FOLDER"\n'),
        ("a.md", "## Before a release\n\nRun the smoke_▮parade suite.\n"),
        ("a.py", "# Failures are retried.\n# See the retry_▮ladder below.\n"),
    ],
)
def test_it_follows_another_file_in_data_and_prose(engine, name, text):
    before, _, rest = text.partition("▮")
    fill = ghost_text(engine, name, before + "▮\n", other=before + rest).suggestions[0].typed
    assert len(fill) >= 5 and rest.startswith(fill)
