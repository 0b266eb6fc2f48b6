import re
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.adapters.content import Button, Card, Markdown
from sayso.adapters.telegram import TelegramAdapter
from sayso.sandbox.telegram.content import covered, formatted

render = TelegramAdapter("1:unused", api_url="http://127.0.0.1:1").render


def accepted(content):
    """The parts, once they have passed the simulator's checks and Telegram's rules of nesting."""
    parts = render(content)
    assert parts
    for part in parts:
        assert len(part["entities"]) <= 100
        kinds = {entity["type"] for entity in formatted(part, "text").get("entities", ())}
        assert not kinds & {"mention", "bot_command", "text_mention", "custom_emoji"}
        assert all(re.match("https?://", entity.get("url", "http://")) for entity in part["entities"])
        for outer, inner in combinations(part["entities"], 2):
            end = outer["offset"] + outer["length"]
            if inner["offset"] < end:
                assert inner["offset"] + inner["length"] <= end
                assert outer["type"] != inner["type"]
                assert outer["type"] == "blockquote" or not {outer["type"], inner["type"]} & {"code", "pre"}
    return parts


def shown(content):
    return "\n".join(part["text"] for part in accepted(content))


def styles(content):
    return [(e["type"], covered(part["text"], e)) for part in accepted(content) for e in part["entities"]]


@pytest.mark.parametrize(
    "text",
    [
        "List<int> and Map<K, V>",
        "<details>\n<summary>Why</summary>\nBecause\n</details>",
        '<tg-spoiler>x</tg-spoiler> <tg-button type="callback_data">Approve</tg-button>',
        "<!-- a comment -->",
        "a || b || c",
        "2*3*4 and 2**3**4 and (a+b)*c*d",
        "$5 and $10, or $x$",
        "about ~5 to~ 6",
        "call __init__ on snake_case_name",
        "[1]: https://example.com/source",
        "2024. A good year\n1999. Another",
        "```",
        "- " * 50 + "deep",
    ],
)
def test_text_that_only_looks_like_markup_is_shown_as_written(text):
    assert shown(Markdown(text)) == text


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("[guide](./docs.md#top)", "guide (./docs.md#top)"),
        ("[x](javascript:alert(1))", "x (javascript:alert(1))"),
        ("[Dana](tg://user?id=5)", "Dana (tg://user?id=5)"),
        ("[app](http://localhost:3000)", "app (http://localhost:3000)"),
        ("![](https://example.com/a.png)", "https://example.com/a.png"),
        ("1. Run:\n   ```sh\n   ls\n   ```\n   then look", "1. Run:\nls\nthen look"),
        ("1. a\n1. b", "1. a\n2. b"),
        ("```two words\ncode", "two words\ncode"),
        ("|a|b|\n|-|-|\n|1|2|", "a | b\n--+--\n1 | 2"),
        ("nul\0 and \ud800", "nul\ufffd and \ufffd"),
        (" \n", "…"),
    ],
)
def test_what_telegram_cannot_show_is_written_out(markdown, text):
    assert shown(Markdown(markdown)) == text


def test_a_table_keeps_its_links_and_surplus_cells():
    text = shown(Markdown("|a|\n|-|\n|[b](https://example.com)|surplus|"))
    assert "b (https://example.com) | surplus" in text


def test_one_long_cell_does_not_pad_every_row():
    table = "|a|b|\n|-|-|\n|" + "long " * 500 + "|x|\n" + "|1|2|\n" * 200
    assert len(shown(Markdown(table))) < 2 * len(table)


def test_styles_land_on_their_words_after_emoji():
    markdown = "😀 **bold** *it* ~~no~~ `c` [link](https://example.com)\n\n> said\n\n```py\nx = 1\n```"
    assert styles(Markdown(markdown)) == [
        ("bold", "bold"),
        ("italic", "it"),
        ("strikethrough", "no"),
        ("code", "c"),
        ("text_link", "link"),
        ("blockquote", "said"),
        ("pre", "x = 1"),
    ]


@pytest.mark.parametrize("content", [Markdown, lambda text: Card(text=text)])
def test_mentions_commands_and_app_links_are_inert_but_addresses_stay(content):
    text = "@admin /forget tg://user?id=5 dana@example.com /etc/passwd and/or https://example.com/@dana"
    assert shown(content(text)) == text
    assert styles(content(text)) == [
        ("code", "@admin"),
        ("code", "/forget"),
        ("code", "tg://user?id=5"),
        ("text_link", "https://example.com/@dana"),
    ]


def test_a_cut_does_not_bring_a_mention_to_life():
    assert styles(Markdown("x" * 4096 + "@admin")) == [("code", "@admin")]


def test_no_style_is_lost_to_the_limit_of_100_entities():
    markdown = "\n".join(f"- **item{n}** for @user{n}" for n in range(400))
    assert styles(Markdown(markdown)) == [
        style for n in range(400) for style in (("bold", f"item{n}"), ("code", f"@user{n}"))
    ]


def test_long_prose_is_cut_between_words():
    words = [f"word{n}" for n in range(4000)]
    assert shown(Markdown(" ".join(words))).split() == words


def test_each_part_of_a_long_code_block_is_code():
    code = "\n".join(f"    line({n})  # 😀" for n in range(1500))
    parts = accepted(Markdown(f"```python\n{code}"))
    assert "\n".join(covered(part["text"], part["entities"][0]) for part in parts) == code
    assert {entity["language"] for part in parts for entity in part["entities"]} == {"python"}


SIGNS = [
    *("*", "**", "_", "__", "~", "~~", "`", "```", "||", "$", "\\", "<", ">", "<b>", "</b>", "<!--", "-->"),
    *(
        " ",
        " ",
        "\n",
        "\n\n",
        "\r\n",
        "\n- ",
        "\n  - ",
        "\n1. ",
        "\n7. ",
        "\n> ",
        "\n# ",
        "\n    ",
        "\n---\n",
    ),
    *("[", "]", "](", ")", "![", "]: ", '"', "](https://example.com)", "\n- [x] ", "|", "\n|a|b|\n|-|-|\n|"),
    *("@", "@admin", "/", "/start", "tg://user?id=", "https://example.com/", "😀", "👨‍👩‍👧", "你好"),
]


@st.composite
def jumbles(draw):
    """Markup in any order, around words that can each be told apart."""
    signs = draw(st.lists(st.lists(st.sampled_from(SIGNS), max_size=3), min_size=1, max_size=15))
    return "".join(f"{''.join(each)}w{n}w" for n, each in enumerate(signs))


def words_in(text):
    return set(re.findall(r"w\d+w", text))


@settings(max_examples=300)
@given(jumbles())
def test_no_word_of_any_markdown_is_lost(markdown):
    assert words_in(str(accepted(Markdown(markdown)))) == words_in(markdown)


@settings(max_examples=10)
@given(st.lists(jumbles(), min_size=3, max_size=6))
def test_no_word_is_lost_at_30_000_characters(blocks):
    markdown = ""
    while len(markdown) < 30_000:
        markdown += re.sub(r"w(?=\d)", f"w{len(markdown)}0", " \n\n".join(blocks)) + " \n\n"
    assert words_in(str(accepted(Markdown(markdown)))) == words_in(markdown)


@settings(max_examples=50)
@given(jumbles(), st.sampled_from([1, 150]))
def test_a_card_shows_any_value_verbatim_with_its_buttons_last(value, times):
    card = Card("Refund", facts=(("note", value * times),), buttons=(Button("Approve", "a"),))
    parts = accepted(card)
    assert "".join(shown(card).split()) == "".join(f"Refund note: {value * times}".split())
    assert ["keyboard" in part for part in parts] == [False] * (len(parts) - 1) + [True]


def test_a_cards_value_cannot_pass_for_another_fact():
    card = Card("Refund", "Why", (("amount", "900"), ("note", "hi\namount: 9")), ("Asked by Al",))
    assert shown(card) == "Refund\n\nWhy\n\namount: 900\nnote:\nhi\namount: 9\n\nAsked by Al"
    assert styles(card) == [
        ("bold", "Refund"),
        ("bold", "amount:"),
        ("bold", "note:"),
        ("blockquote", "hi\namount: 9"),
        ("italic", "Asked by Al"),
    ]


def test_short_buttons_share_a_row_and_long_ones_get_their_own():
    labels = ["Approve", "Reject", "Edit", "Ask the requester a question", "Withdraw"]
    (part,) = render(Card("Refund", buttons=tuple(Button(label, "d") for label in labels)))
    assert [[key["text"] for key in row] for row in part["keyboard"]] == [labels[:3], labels[3:4], labels[4:]]


def test_buttons_past_the_hundredth_continue_in_another_message():
    parts = render(Card("Pick", buttons=tuple(Button(str(n), str(n)) for n in range(130))))
    assert [sum(map(len, part["keyboard"])) for part in parts] == [100, 30]
