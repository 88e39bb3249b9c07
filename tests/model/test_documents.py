from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthbeat_model import chunks, schemas


def test_the_committed_json_schema_is_current():
    folder = Path(__file__).parents[2] / "services/model/schemas"
    committed = {path.name: path.read_text() for path in folder.iterdir()}
    assert committed == schemas.files(), "run `make schemas`"


@given(st.text(), st.integers(4, 40))
def test_chunks_fit_their_size_and_never_split_a_character(text, size):
    pieces = chunks.split(text.encode(), size)
    assert "".join(pieces) == text
    assert all(0 < len(piece.encode()) <= size for piece in pieces)


@pytest.mark.parametrize("limits", [chunks.Limits(), chunks.LARGEST])
def test_a_full_set_of_the_widest_characters_fits_the_chunk_limit(limits):
    data = ("a" + "点" * (limits.set_bytes // 3)).encode()
    assert len(data) == limits.set_bytes
    assert len(chunks.split(data, limits.chunk_bytes)) == limits.chunks


def test_the_checksum_is_the_crc_32_that_firmware_libraries_have():
    assert chunks.checksum(b"123456789") == 0xCBF43926
