"""`sayso interrupts`."""

import subprocess
import sys

import pytest

GRAPH = """
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

@tool
def refund(amount: int) -> str:
    "Refund."
    return str(interrupt({"amount": amount}) == "approve")

def ask_city(state):
    return {"messages": [interrupt("Which city?")]}

def review(state):
    return {"messages": [interrupt({"order": "A1"}).verdict]}

builder = StateGraph(MessagesState).add_sequence([ask_city, review, ("tools", ToolNode([refund]))])
graph = builder.add_edge(START, "ask_city").compile(interrupt_before=["tools"])
"""
RULES = """
default_approvers = ["slack:U0SUPPORT"]

[[rules]]
action = "refund"
when = "args.amount > 500"
approvers = ["slack:U0DANA"]
"""


def run_command(directory, toml):
    (directory / "agent.py").write_text(GRAPH)
    (directory / "sayso.toml").write_text(toml)
    command = [sys.executable, "-m", "sayso.bots.cli", "interrupts", "agent.py:graph"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_the_lines_that_an_unreadable_pause_asks_for_lead_to_the_list(tmp_path):
    refused = run_command(tmp_path, RULES)
    cause, *lines_to_add = refused.stderr.splitlines()
    assert refused.returncode == 1
    assert "'review'" in cause and "agent.py:16" in cause

    listed = run_command(tmp_path, "\n".join([RULES, *lines_to_add]))
    pauses = {block.split()[0]: " ".join(block.split()) for block in listed.stdout.split("\n\n")}
    assert pauses.keys() == {"ask_city", "review", "tools", "refund"}
    assert "Card typed question" in pauses["ask_city"] and pauses["ask_city"].endswith("Decided by requester")
    assert "Values from [agent.interrupts.review]" in pauses["review"]
    assert "interrupt_before" in pauses["tools"]
    assert pauses["refund"] == (
        'refund Raised by agent.py:10 Card approval Resumes Approve sends "approve" '
        'Resumes Reject sends "no" Values from code '
        "Decided by 1 of slack:U0DANA if args.amount > 500 (rule 1) Decided by slack:U0SUPPORT"
    )


@pytest.mark.parametrize(
    "graph, expected", [("support", ["refund", "ask_for_human"]), ("planner", ["review", "ask_for_human"])]
)
def test_a_built_in_graph_lists_each_pause_once(tmp_path, graph, expected):
    command = [sys.executable, "-m", "sayso.bots.cli", "interrupts", graph]
    listed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [block.split()[0] for block in listed.stdout.split("\n\n")] == expected
