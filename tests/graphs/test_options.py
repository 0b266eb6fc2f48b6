import subprocess
import sys
import tomllib

import pytest

from sayso import graphs
from sayso.approvals.errors import SetupError
from sayso.graphs import BUILT_IN, create_assistant, create_planner, create_support
from sayso.sandbox import call
from tests.graphs.chat import Chat, prompt_of, tool_results

TOOLS = '''
def weather(city: str) -> str:
    """Tell the weather."""
    return f"Rain in {city}"

def undocumented(): ...

number = 5
'''


@pytest.fixture
def folder(model, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "other.py").write_text(TOOLS)
    (tmp_path / "broken.py").write_text("import no_such_package")
    return tmp_path


async def test_options_from_toml_change_one_specialist_and_add_another(model, folder):
    options = tomllib.loads("""
        prompt = "We are Acme."
        approve = ["weather"]
        specialists.refunds.model = "strong"
        specialists.travel = {description = "Trips.", tools = ["tools.py:weather"]}
    """)
    chat = Chat(create_support(folder=folder, **options))
    model.script(
        call("transfer_to_refunds"), call("transfer_to_travel"), call("weather", city="Oslo"), "Wet."
    )
    await chat.say("weather?")
    await chat.decide("approve")
    assert tool_results(chat)[-1] == "Rain in Oslo"

    refunds = model.requests[1]
    assert (refunds.body["model"], "refund" in refunds.tools) == ("strong", True)
    assert "You handle a shop's refunds" in prompt_of(refunds)
    assert all("We are Acme." in prompt_of(request) for request in model.requests)


@pytest.mark.parametrize(
    ("create", "options", "cause"),
    [
        (create_assistant, {"aprove": []}, 'no option "aprove". Did you mean "approve"'),
        (
            create_assistant,
            {"specialists": {"a": {"promt": ""}}},
            '"specialists.a.promt". Did you mean "prompt"',
        ),
        (create_assistant, {"specialists": {"two words": {}}}, "specialists.two words"),
        (create_assistant, {"specialists": {"supervisor": {}}}, 'cannot be named "supervisor"'),
        (create_assistant, {"max_steps": 0}, '"max_steps" is wrong'),
        (create_assistant, {"approve": "weather"}, '"approve" is wrong: write a list'),
        (create_assistant, {"tools": ["tools.py:weather"], "approve": ["wether"]}, "names no tool.*weather"),
        (create_assistant, {"tools": ["weather"]}, "file.py:name"),
        (create_assistant, {"tools": ["missing.py:x"]}, "There is no file"),
        (create_assistant, {"tools": ["tools.py:x"]}, "has no 'x'"),
        (create_assistant, {"tools": ["broken.py:x"]}, "no_such_package"),
        (create_assistant, {"tools": ["tools.py:number"]}, "is not a tool"),
        (create_assistant, {"tools": ["tools.py:undocumented"]}, "has no docstring"),
        (create_assistant, {"tools": ["tools.py:weather", "other.py:weather"]}, "Two different tools"),
        (create_assistant, {"tools": ["web_search"]}, "TAVILY_API_KEY"),
        (create_assistant, {"mcp": {"ops": {}}}, "either url or command"),
        (create_support, {"threshold": -1}, '"threshold" is wrong'),
        (create_support, {"approve": ["refund"]}, "threshold = 0"),
        (create_support, {"shop": "tools.py:number"}, "customer_of"),
        (create_planner, {"specialists": {"critic": {}}}, "It has: planner, executor, composer"),
        (create_planner, {"specialists": {"planner": {"tools": ["tools.py:weather"]}}}, "the executor"),
    ],
)
def test_a_wrong_option_stops_start_up_and_names_the_cause(folder, monkeypatch, create, options, cause):
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    with pytest.raises(SetupError, match=cause):
        create(folder=folder, **options)


@pytest.mark.parametrize("variable", ["SAYSO_MODEL", "OPENAI_API_KEY"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_missing_model_or_key_is_named(model, monkeypatch, name, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(SetupError, match=variable):
        getattr(graphs, f"create_{name}")()


def test_listing_the_graphs_does_not_import_langchain():
    check = "import sys, sayso.graphs; sys.exit('langchain_core' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", check]) == 0
