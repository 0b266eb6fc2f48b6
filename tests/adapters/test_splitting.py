import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.adapters.splitting import split_text, utf16_length

FAMILY = "👨‍👩‍👧"


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("", []),
        ("exactly 10", ["exactly 10"]),
        ("ab cd\nef gh ij", ["ab cd\n", "ef gh ij"]),
        ("one two three", ["one two ", "three"]),
        ("a unbreakable", ["a ", "unbreakabl", "e"]),
        ("你好世界你好。世界你好世界", ["你好世界你好。", "世界你好世界"]),
        (FAMILY * 2, [FAMILY, FAMILY]),
        ("abcdefghie\u0301", ["abcdefghi", "e\u0301"]),
    ],
)
def test_text_is_cut_at_the_best_border(text, pieces):
    assert split_text(text, 10, utf16_length) == pieces


@given(st.text("ab \n。😀\u200d\u0301", max_size=200), st.integers(2, 40))
def test_pieces_fit_and_join_up_to_the_text(text, limit):
    pieces = split_text(text, limit, utf16_length)
    assert "".join(pieces) == text
    assert all(0 < utf16_length(piece) <= limit for piece in pieces)
