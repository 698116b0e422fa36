"""Files as editors and shells save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.errors import InputError
from trimtab.runtime.tokens import unlimited_token
from trimtab.text import decode_text

TOKEN = "t" * 24


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab {}:é€ж日🚀\n"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
def test_unicode_reads_back(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file_is_read(encoding):
    text = "name: plain\n" * 50_000 + "name: café\n"
    assert decode_text(text.encode(encoding)) == text


def test_a_token_file_is_utf_8(tmp_path):
    (path := tmp_path / "tokens").write_text(TOKEN, "utf-8-sig")
    assert unlimited_token(path) == TOKEN
    path.write_text(TOKEN, "utf-16")
    with pytest.raises(InputError, match="it is not UTF-8"):
        unlimited_token(path)
