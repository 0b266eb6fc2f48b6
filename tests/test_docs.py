"""The manual's code runs, its settings load, and its links lead somewhere."""

import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from sayso.bots.environment import VARIABLES
from sayso.bots.settings import settings_from_toml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("examples/*.md")]


def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text(encoding="utf-8"))


def blocks(page, language):
    return [token for token in tokens(page) if token.type == "fence" and token.info.strip() == language]


def name_of(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    parsed = tokens(page)
    headings = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """An empty project, whose model's address is a port that we hold and do not serve."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with socket.socket() as closed, patch.dict(os.environ):
        closed.bind(("127.0.0.1", 0))
        for name in VARIABLES.values():
            os.environ.pop(name, None)
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        os.environ.update(OPENAI_API_KEY="unused", OPENAI_BASE_URL=address, SAYSO_MODEL="unused")
        os.environ.update(SLACK_API_URL=address, TELEGRAM_API_URL=address)
        yield tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_the_python_on_a_page_runs(page, readers_folder):
    """A page is one module. A block that opens with a line like `# agent.py` is also saved as that file."""
    source = ""
    for block in blocks(page, "python"):
        # Padded, so that a traceback gives the page's line numbers.
        source += "\n" * (block.map[0] + 1 - source.count("\n")) + block.content
        if named := re.match(r"# (\w+\.py)\n", block.content):
            (readers_folder / named[1]).write_text(block.content, encoding="utf-8")
    module = readers_folder / "test_page.py"
    module.write_text(source, encoding="utf-8")

    if re.search(r"^(async )?def test_", source, re.MULTILINE):
        command = [sys.executable, "-m", "pytest", "-q", "-o", "asyncio_mode=auto", module]
        assert subprocess.call(command) == 0
    else:
        runpy.run_path(str(module))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(block.content, id=f"{name_of(page)}:{block.map[0] + 1}")
        for page in PAGES
        for block in blocks(page, "toml")
    ],
)
def test_a_toml_block_is_a_valid_settings_file(text):
    assert settings_from_toml(text).model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_to_a_file_and_a_heading(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    links = [token.attrGet("href") or token.attrGet("src") for token in inline]
    for link in filter(None, links):
        url = urlsplit(link)
        if not url.scheme:
            target = page.parent / unquote(url.path) if url.path else page
            assert target.exists(), link
            assert not url.fragment or unquote(url.fragment) in anchors(target), link
