"""Reading a file."""

import pytest

from mezzo.source import File


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_columns_count_characters_however_the_file_is_saved(tmp_path, mark, ending):
    file = tmp_path / "my: ü.py"
    file.write_bytes((mark + "ж🦊\x0cab\ncd\n".replace("\n", ending)).encode())
    read = File.read(file)
    assert read.text[: read.offset(1, 5)] == "ж🦊\x0ca"
    assert read.text[read.offset(2, 2) :] == "d" + ending
    assert read.offset(3, 1) == len(read.text)
