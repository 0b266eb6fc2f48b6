"""A node that no longer asks when its decision arrives."""

from langgraph.graph import START, MessagesState, StateGraph

from sayso.approvals import BackgroundAction, approve


def test_people_and_the_audit_record_learn_that_an_edit_was_never_read(sayso):
    shop = {"limit": 500}

    def refund(state):
        amount = approve("refund", {"amount": 900}).args["amount"] if shop["limit"] < 900 else 900
        return {"messages": [("ai", f"Refunded {amount}.")]}

    alice, dana = sayso.telegram("alice"), sayso.slack("dana")
    graph = StateGraph(MessagesState).add_node(refund).add_edge(START, "refund")
    bot = sayso.start(graph, toml=f'default_approvers = ["{dana.account}"]')
    alice.say("Refund")
    dana.fill(dana.sees("900", button="Edit"), {"amount": "40"})
    shop["limit"] = 1000
    dana.press("Approve", dana.sees("900 → 40", button="Approve"))

    alice.sees("went on without reading this decision")
    dana.sees("went on without reading this decision")
    assert "unasked" in bot.cli("audit").stdout


def test_a_filed_request_is_closed_if_its_node_would_act_without_it(sayso):
    limits, paid = iter([500, 1000]), []
    action = BackgroundAction("refund", lambda amount: paid.append(amount))

    async def refund(state):
        if next(limits) < 900:
            await action.request({"amount": 900})
        else:
            paid.append(900)

    alice, dana = sayso.telegram("alice"), sayso.slack("dana")
    graph = StateGraph(MessagesState).add_node(refund).add_edge(START, "refund")
    sayso.start(graph, toml=f'default_approvers = ["{dana.account}"]')
    alice.say("Refund")
    alice.sees("went on without reading this decision")
    sayso.settle()
    assert paid == []
    assert not any(message.buttons for message in dana.messages)
