import pytest
from langgraph.graph import START, MessagesState, StateGraph
from typer.testing import CliRunner

from sayso import graphs
from sayso.approvals.errors import SetupError
from sayso.bots.cli import app
from tests.shapes.cast import paying

NO_TEXT = StateGraph(MessagesState).add_node("only", lambda state: {}).add_edge(START, "only")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("review", {"max_rounds": 0}, '"max_rounds" is wrong'),
        ("review", {"specialists": {"critic": {}}}, 'no specialist "critic". It has: author, reviewer'),
        ("pipeline", {"stop_after": ["editor"]}, '"editor" in stop_after is unknown.*writer, corrector'),
        ("pipeline", {"stages": ["writer", "writer"]}, '"writer" comes twice in stages'),
        ("pipeline", {"specialists": {"human": {}}}, 'already has a step named "human"'),
        ("pipeline", {"subgraphs": {"sign": NO_TEXT}}, 'state has the key "text"'),
        ("panel", {"branches": [["skeptic"], ["skeptic"]]}, '"skeptic" comes twice in branches'),
        ("panel", {"specialists": {"merge": {}}}, 'already has a step named "merge"'),
        ("panel", {"cache": {"skeptic": "1h"}, "tools": [paying()[0]], "approve": ["pay"]}, "needs approval"),
        ("hierarchy", {"departments": {"a": {"members": ["b"]}, "b": {"members": ["a"]}}}, "its own member"),
        ("hierarchy", {"departments": {"a": {"members": ["b"]}}}, '"b" in departments.a.members is unknown'),
        ("hierarchy", {"departments": {"writer": {"members": ["editor"]}}}, '"writer" is taken'),
        ("reflexion", {"check": "math:pi"}, "not a function"),
    ],
)
def test_a_wrong_option_is_named(sayso, name, options, cause):
    with pytest.raises(SetupError, match=cause):
        getattr(graphs, f"create_{name}")(**options)


@pytest.mark.parametrize(
    ("name", "links"),
    [
        ("review", ["author --> reviewer", "reviewer -.-> author", "sign_off -.-> author"]),
        ("pipeline", ["writer --> after_writer", "after_writer -.-> writer", "corrector --> polisher"]),
        ("debate", ["opponent -.-> proponent", "sum_up --> decide", "decide -.-> conclude"]),
        ("panel", ["researcher --> analyst", "analyst --> merge", "skeptic --> merge"]),
        ("swarm", ["researcher --> writer", "writer --> researcher"]),
        ("hierarchy", ["supervisor -.-> research", "research -.-> checker"]),
        ("reflexion", ["attempt -.-> check", "check -.-> reflect", "reflect --> attempt"]),
        ("batch", ["schedule -.-> item", "item --> schedule", "schedule -.-> report"]),
    ],
)
def test_a_shape_is_drawn_as_its_own_steps(sayso, tmp_path, monkeypatch, name, links):
    monkeypatch.chdir(tmp_path)
    drawing = CliRunner().invoke(app, ["graphs", name]).output
    assert [link for link in links if f"\t{link};" not in drawing] == []
    assert "stopped" not in drawing and "sayso_" not in drawing
