import pytest

from textembed.errors import InputError
from textembed.support.files import read_text


def test_small_files_follow_the_rules_of_the_reader(tmp_path):
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        (tmp_path / "a").write_bytes("café\r\n".encode(encoding))
        assert read_text(tmp_path / "a") == "café\r\n"
    (tmp_path / "a").write_bytes("café\n".encode("cp1252"))
    with pytest.raises(InputError, match="at byte 3"):
        read_text(tmp_path / "a")
    assert read_text(tmp_path / "a", "cp1252") == "café\n"
