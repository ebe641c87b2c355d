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
    twins = "\n\n".join(f"def test_{name}():\n{setup}" for name in ("short", "long", "empty"))
    text = f"{twins}\n\ndef test_wide():\n    formatter = H▮\n"
    reply = ghost_text(engine, "test_usage.py", text)
    assert reply.fill == setup.removeprefix("    formatter = H").rstrip() and reply.passes <= 8


@pytest.mark.parametrize(
    ("name", "text", "other", "start"),
    [
        (
            "ci.yml",
            "steps:\n  - uses: acme/s▮\n",
            "steps:\n  - uses: acme/setup-zed@v7\n",
            "etup-zed",
        ),
        ("a.json", '{\n  "zedVer▮\n}\n', '{\n  "zedVersion": "4.1"\n}\n', "sion"),
        ("a.sql", "SELECT id FROM zed_▮\n", "SELECT * FROM zed_orders;\n", "orders"),
        ("a.sh", 'echo "$ZED_H▮"\n', 'cd "$ZED_HOMEDIR"\n', "OMEDIR"),
        ("a.md", "Run the Zedding▮\n", "Run the Zeddington suite.\n", "ton"),
        ("a.py", "# See the Zedding▮\n", "# See the Zeddington paper.\n", "ton"),
    ],
)
def test_it_works_in_data_and_prose(engine, name, text, other, start):
    assert ghost_text(engine, name, text, other=other).fill.startswith(start)
