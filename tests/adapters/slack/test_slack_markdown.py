import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.adapters.content import Button, Card, Markdown
from sayso.adapters.slack.cards import card_parts
from sayso.adapters.slack.markdown import escape_for_stream, markdown_parts, unformatted
from sayso.sandbox.slack import blocks, chat_methods, reading

TRICKS = [
    *("<!channel>", "<!here|x>", "<@U0ALICE>", "<!subteam^S1>", "&lt;!channel&gt;", "<", "!channel>", "@U1>"),
    *(
        "![a](https://example.com/a.png)",
        "!",
        "[a](https://example.com/b.png)",
        "\\",
        "`",
        "``",
        "```",
        "~~~",
    ),
    *("\n", "\n\n", "\r\n", "    ", "> ", "- ", "# ", "\n---\n", "|", "\n|-|-|\n", "**", "😀", "退款", " "),
]
tricky = st.lists(
    st.tuples(st.sampled_from(TRICKS), st.sampled_from([1, 1, 1, 2, 70, 900])), max_size=14
).map(lambda runs: "".join(text * times for text, times in runs)[:20_000])
SHAPES = [
    ("", "{} 中文 <b> 😀 ", ""),
    ("", "{}\n\n", ""),
    ("", "# {}\n", ""),
    ("", "{}\n\n---\n\n", ""),
    ("", "1. {}\n   - `a<b`\n", ""),
    ("", "> {}\n", ""),
    ("```js\n", "x<y; {}\n", "```"),
    ("~~~~\n", "``` {} ", "\n~~~~"),
    ("- item\n  ```\n", "  {}\n", "  ```"),
    ("| a | b |\n|:--|--:|\n", "| {} | <i> |\n", ""),
    ("|a" * 25 + "|\n" + "|-" * 25 + "|\n", "|{}" + "|b" * 24 + "|\n", ""),
]
documents = st.lists(st.tuples(st.sampled_from(SHAPES), st.sampled_from([1, 3, 120, 700])), max_size=4)


def accepted(parts):
    """What readers see of parts that Slack would take, by post and by update."""
    for part in parts:
        chat_methods.check_blocks(part["blocks"])
        assert 0 < blocks.length(part["text"]) <= chat_methods.UPDATED_CHARS
        assert list(reading.leaks(part, unfurls=False)) == []
    return "\n".join(map(reading.plain_text, parts))


def sources(text):
    return [part["blocks"][0]["text"] for part in markdown_parts(text)]


@settings(max_examples=40)
@given(documents)
def test_any_document_is_accepted_with_its_words_in_order(sections):
    numbers = iter(range(10**6))
    text = "\n\n".join(
        start + "".join(line.format(f"w{next(numbers)}x") for _ in range(count)) + end
        for (start, line, end), count in sections
    )
    shown = accepted(markdown_parts(text))
    assert re.findall(r"w\d+x", shown) == re.findall(r"w\d+x", text)
    assert shown.count("<") == text.count("<")


@settings(max_examples=80)
@given(tricky)
def test_no_text_is_refused_or_pings(text):
    parts = markdown_parts(text)
    accepted(parts)
    accepted([unformatted(part) for part in parts])


@given(tricky, st.integers(0, 200))
def test_a_streams_escapes_hold_wherever_a_chunk_ends(text, border):
    escaped = escape_for_stream(text)
    assert escaped.startswith(escape_for_stream(text[:border]))
    assert not reading.PING.search(escaped)
    assert "![" not in escaped


@settings(max_examples=40)
@given(tricky, st.lists(tricky, max_size=3), st.integers(0, 120))
def test_any_card_is_accepted_whole(text, values, buttons):
    choices = tuple(Button(f"option {number}", str(number)) for number in range(buttons))
    parts = card_parts(Card("T", text, tuple(("k", value) for value in values), (text,), choices))
    expected = "T" + text + "".join(f"k:{value}" for value in values) + text
    assert "".join(accepted(parts).split()) == "".join(expected.split())
    assert len(reading.buttons(parts[-1]["blocks"])) == buttons


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("List<int> and a < b", "List&lt;int> and a < b"),
        ("`List<int>` `vec![1]`", "`List<int>` `vec![1]`"),
        ("```html\n<!DOCTYPE html><p>![a](b)\n```", "```html\n<!DOCTYPE html><p>![a](b)\n```"),
        ("```py\nunclosed", "```py\nunclosed\n```"),
        ("<https://example.com/?a=1&b=2>", "<https://example.com/?a=1&b=2>"),
        ("<https://example.com|bank.com>", "&lt;https://example.com|bank.com>"),
        ("See ![chart](https://example.com/c.png)", "See [chart](https://example.com/c.png)"),
        ("Done![1]", "Done!\u200b[1]"),
        ("> quoted", "> quoted"),
        ("    List<int>", "    List<\u200bint>"),
        ("\\<!channel>", "&lt;!channel>"),
    ],
)
def test_escaping_changes_as_little_as_it_can(written, sent):
    assert sources(written) == [sent]


def test_code_is_closed_and_reopened_in_each_message():
    divided = sources("```python\n" + "print('a line')\n" * 2000 + "```")
    assert len(divided) == 4
    assert all(source.startswith("```python\nprint") and source.endswith(")\n```") for source in divided)


def test_a_long_table_repeats_its_head_and_a_message_holds_one_table():
    head = "| a | b |\n|---|---|\n"
    divided = sources(head + "| 1 | 2 |\n" * 150 + "\n" + head + "| 3 | 4 |")
    assert [source.count("| 1 | 2 |") for source in divided] == [97, 53, 0]
    assert all(source.startswith(head) for source in divided)


def test_prose_is_divided_between_paragraphs():
    paragraph = "A line of a paragraph.\n" * 9 + "The end."
    assert all(source.endswith("The end.") for source in sources("\n\n".join([paragraph] * 100)))


def test_blank_content_is_no_message():
    assert markdown_parts(" \n") == card_parts(Card()) == []


async def test_markdown_that_slack_turns_down_arrives_as_plain_text(rig):
    rig.platform.fail("chat.postMessage", "invalid_blocks")
    assert [message.text for message in await rig.send(Markdown("**a** <b>"))] == ["**a** <b>"]


async def test_a_label_too_long_for_its_button_is_given_in_full(rig):
    label = "A very long option " * 9 + "with an end"
    (card,) = await rig.send(Card("Pick", buttons=(Button("Short", "0"), Button(label, "1"))))
    assert f"2. {label}" in card.text
    assert card.labels[1].startswith("2. A very long")
