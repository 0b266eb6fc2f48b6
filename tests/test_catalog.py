"""The Chinese catalog says all that the source says, and no more."""

import ast
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.pofile import read_po

from sayso.approvals.language import _, in_language

ROOT = Path(__file__).parent.parent
CATALOG = "approvals/locale/zh_Hans.po"
FOLDERS = ("approvals", "adapters", "bots", "graphs")


@pytest.fixture(scope="module")
def catalog():
    with (ROOT / CATALOG).open("rb") as source:
        return read_po(source, abort_invalid=True)


@pytest.fixture(scope="module")
def translations(catalog):
    return {message.id: message.string for message in catalog if message.id}


@pytest.fixture(scope="module")
def modules():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    return {path: ast.parse(text) for path in paths if "_(" in (text := path.read_text("utf-8"))}


@pytest.fixture(scope="module")
def literals(modules):
    """Found without Babel, so that what it overlooks is noticed."""
    return {text for module in modules.values() for node in ast.walk(module) if (text := literal_in(node))}


def literal_in(node):
    match node:
        case ast.Call(func=ast.Name(id="_"), args=[ast.Constant(value=text)]):
            return text


def run_at_import(node):
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield from run_at_import(child)


def placeholders(text):
    return {tuple(field) for _words, *field in Formatter().parse(text) if field[0] is not None}


def test_every_literal_is_translated(literals, translations):
    missing = sorted(text for text in literals if not translations.get(text))
    assert not missing, (
        f"Run `make catalog`, then fill in the empty msgstr of {missing} in {CATALOG}. "
        "If it adds no entry, move the _() out of its f-string, where Babel does not look."
    )


def test_no_entry_is_obsolete(literals, translations, catalog):
    obsolete = [*(translations.keys() - literals), *catalog.obsolete]
    assert not obsolete, f"Run `make catalog` to drop {obsolete} from {CATALOG}."


def test_no_entry_is_fuzzy(catalog):
    fuzzy = [message.id for message in catalog if message.fuzzy]
    assert not fuzzy, f"Check the translations of {fuzzy} in {CATALOG}, and remove their fuzzy flags."


def test_a_translation_has_the_placeholders_of_its_original(translations):
    unlike = [
        text for text, said in translations.items() if said and placeholders(said) != placeholders(text)
    ]
    assert not unlike, f"In {CATALOG}, give the translations of {unlike} exactly their {{placeholders}}."


def test_nothing_is_translated_before_its_reader_is_known(modules):
    early = [
        f"{path}:{node.lineno}"
        for path, module in modules.items()
        for node in run_at_import(module)
        if literal_in(node)
    ]
    assert not early, f"Move the _() at {early} into the function that shows its words."


@pytest.mark.parametrize("locale", ["zh", "zh-CN", "zh-hans", "zh_Hans", "ZH-TW"])
def test_every_chinese_locale_gets_the_catalog(locale):
    with in_language(locale):
        assert _("Approve") == "批准"
    assert _("Approve") == "Approve"


@pytest.mark.parametrize("locale", ["en-US", "de", ""])
def test_any_other_locale_gets_english(locale):
    with in_language(locale):
        assert _("Approve") == "Approve"
