from playwright.sync_api import expect

ECHO = """
from langgraph.graph import START, MessagesState, StateGraph

graph = StateGraph(MessagesState)
graph.add_node("echo", lambda state: {"messages": [("ai", "VERSION " + state["messages"][-1].text)]})
graph.add_edge(START, "echo")
"""


def click(where, name, *, exact=True):
    where.get_by_role("button", name=name, exact=exact).last.click()


def write(where, text):
    where.get_by_label("Message", exact=True).fill(text)
    where.get_by_label("Message", exact=True).press("Enter")


def test_the_demo_leads_to_an_approved_refund_and_an_edited_plan(open_dev, tmp_path):
    page = open_dev(SLACK_BOT_TOKEN="xoxb-of-sayso-run", DATABASE_URL="of sayso run")
    slack, phone = page.locator("#slack"), page.locator("#telegram")
    expect(page.locator("#model")).to_contain_text("scripted stand-in")

    click(page, "A large refund", exact=False)
    click(slack, "Sam", exact=False)
    click(slack, "# finance", exact=False)
    click(slack, "Approve")
    expect(slack.locator("article.private")).to_contain_text("Only visible to you")
    click(slack, "Dana Approver")
    click(slack, "Approve")
    expect(slack.get_by_role("log")).to_contain_text("Votes so far: Dana")

    click(page, "Kill")
    expect(page.locator("#state")).to_have_text("Killed")
    click(page, "+3 days")
    click(page, "Restart")
    expect(page.locator("#state")).to_have_text("Running")
    expect(phone.get_by_role("log")).not_to_contain_text("Refunded")
    click(slack, "Omar Approver")
    click(slack, "Home")
    click(slack, "Approve")
    expect(phone.get_by_role("log")).to_contain_text("Refunded 900.00 USD")

    click(page, "A plan to edit", exact=False)
    expect(page.locator(".node.next text")).to_have_text("review")
    click(slack, "Edit")
    slack.get_by_role("dialog").locator("textarea").first.fill("1. Find a hotel\n2. Book a fado evening")
    click(slack, "Save")
    expect(slack.get_by_role("log")).to_contain_text("Book a fado evening")
    click(slack, "Approve")
    expect(slack.get_by_role("log")).to_contain_text("These steps have run")
    expect(slack.locator("article").last.get_by_role("listitem")).to_have_text(
        ["Find a hotel", "Book a fado evening"]
    )
    assert list(tmp_path.iterdir()) == []


def test_a_users_graph_is_reloaded_and_its_text_stays_text(open_dev, tmp_path):
    source = tmp_path / "agent.py"
    source.write_text(ECHO.replace("VERSION", "first"))
    page = open_dev("agent.py:graph")
    markup = '<img src="https://example.invalid/a" onerror="alert(1)"> <b>bold</b>'

    for platform in (page.locator("#slack"), page.locator("#telegram")):
        write(platform, markup)
        expect(platform.locator("article").last).to_contain_text("first <img src=")
        expect(platform.locator(".messages .body :is(img, b)")).to_have_count(0)

    source.write_text("this is not Python")
    expect(page.locator("#problem")).to_contain_text("agent.py")
    source.write_text(ECHO.replace("VERSION", "second"))
    expect(page.locator("#state")).to_have_text("Running")
    page.locator("#telegram").get_by_label("Message", exact=True).fill("spoken words")
    click(page.locator("#telegram"), "Send as a voice message")
    expect(page.locator("#telegram article").last).to_contain_text("second")
    expect(page.locator("#telegram article").last).to_contain_text("spoken words")

    assert page.request.get(page.url, headers={"Origin": "http://localhost:1"}).status == 403


GATE = """
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

def review_order(state):
    return {"messages": [("ai", "Shipped." if interrupt("Ship it?") == "approve" else "Cancelled.")]}

graph = StateGraph(MessagesState).add_node(review_order).add_edge(START, "review_order")
"""


def test_the_page_lists_what_each_pause_sends(open_dev, tmp_path):
    (tmp_path / "agent.py").write_text(GATE)
    page = open_dev("agent.py:graph")
    write(page.locator("#slack"), "Ship A1")
    page.locator("#pauses summary").get_by_text("review_order").click()
    expect(page.locator("#pauses").get_by_text('Approve sends "approve"')).to_be_visible()
    click(page.locator("#slack"), "Reject")
    expect(page.locator("#slack").get_by_role("log")).to_contain_text("Cancelled.")
