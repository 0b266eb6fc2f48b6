"""Each person reads the bot's own words in their own language."""

import re
from datetime import date
from decimal import Decimal
from itertools import count

import pytest
from pydantic import BaseModel, Field

from sayso.approvals import approve, fill
from sayso.bots.testing import Kit
from tests.e2e import pausing
from tests.e2e.pausing import questions, received
from tests.graphs.test_support import clerk

CHINESE = re.compile("[\u4e00-\u9fff]")
NUMBERS = count()


class Payment(BaseModel):
    amount: Decimal = Field(le=5000)


class Booking(BaseModel):
    guests: int = Field(le=12)
    day: date
    outside: bool


@pytest.fixture(scope="module")
def sayso(tmp_path_factory):
    with Kit(tmp_path_factory.mktemp("sayso")) as kit:
        both = (kit.slack, kit.telegram)
        dana, li = (
            [each(name, locale=locale).account for each in both]
            for name, locale in [("dana", "en"), ("li", "zh")]
        )
        toml = f"""
        [people]
        dana = {dana}
        li = {li}
        [[rules]]
        action = "pay"
        approvers = ["dana"]
        [[rules]]
        action = "refund"
        approvers = ["dana"]
        [[rules]]
        action = "hire"
        approvers = ["li"]
        [actions.hire]
        [agents.breakpoint]
        graph = "tests.e2e.pausing:with_breakpoint"
        options.interrupt_before = ["pay"]
        [agents.support]
        graph = "support"
        """
        kit.start(pausing.asking(), toml=toml)
        yield kit


@pytest.fixture
def mei(sayso, messenger):
    sayso.settle()
    return messenger(f"mei{next(NUMBERS)}", locale="zh")


@pytest.fixture
def dana(messenger):
    return messenger("dana")


def ask(person, question, place=None):
    questions.append(question)
    person.say("Go", place)


def test_a_chinese_requester_and_an_english_approver_each_read_their_own_language(sayso, mei, dana):
    ask(mei, lambda: approve("pay", {"amount": Decimal(900)}, schema=Payment))
    status = mei.sees("你的申请已交给审批人", button="撤回")
    card = dana.sees(mei.account, button="Approve")
    assert "待审批：pay" in status.text and "Approval needed: pay" in card.text

    dana.fill(card, "What for?", button="Ask requester")
    prompt = mei.sees("关于你的申请，有一个问题")
    mei.say("Rent", reply_to=prompt)
    mei.sees("谢谢，我已转达。")

    assert "Must be at most 5000." in dana.fill(card.now, {"amount": "6000"})["amount"]
    assert dana.fill(card.now, {"amount": "400"}) == {}
    mei.sees("已修改：")
    dana.press("Approve", dana.sees("900 → 400", button="Approve"))
    assert received(mei).args == {"amount": 400}
    sayso.settle()
    assert "你的申请已获批准。" in status.now.text and "Approved by Dana." in card.now.text
    assert not CHINESE.search(card.now.text)


def test_a_chinese_approver_is_invited_and_answered_in_chinese(sayso, messenger):
    alice, li = pausing.newcomer(sayso, messenger), messenger("li")
    ask(alice, lambda: approve("hire", {"amount": Decimal(900)}, schema=Payment))
    status = alice.sees("Your request is with the approvers")
    card = li.sees(alice.account, button="批准")
    assert "不能大于 5000。" in li.fill(card, {"amount": "６０００元"})["amount"]
    assert li.fill(card, {"amount": "１，２００．５元"}) == {}
    li.press("批准", card)
    li.sees("此申请刚被修改过")
    li.press("批准", li.sees("Li 做了修改", button="批准"))
    assert received(alice).args == {"amount": Decimal("1200.5")}
    sayso.settle()
    assert "Your request was approved." in status.now.text and not CHINESE.search(status.now.text)


def test_a_form_objects_in_chinese_and_takes_values_as_they_are_typed_in_chinese(mei):
    ask(mei, lambda: fill("Book a table", Booking))
    card = mei.sees(button="回答")
    values = {"guests": "１３", "day": "2027-03-08", "outside": "否"}
    assert "不能大于 12。" in mei.fill(card, values)["guests"]
    assert mei.fill(card, values | {"guests": "４", "outside": "是"}) == {}
    assert received(mei) == Booking(guests=4, day=date(2027, 3, 8), outside=True)


def test_a_card_that_others_decide_in_a_shared_chat_is_in_the_shared_language(messenger, mei, dana):
    room = messenger.room(f"office-{mei.name}", mei, dana)
    ask(mei, lambda: approve("pay", {"amount": 75}), room)
    card = dana.sees("amount: 75", room, button="Approve")
    assert not CHINESE.search(card.text)
    mei.press("Approve", card)
    mei.sees("你无权决定此申请")


def test_a_breakpoint_is_described_in_the_approvers_language(mei, dana):
    mei.command("agent breakpoint")
    mei.sees("已切换到 breakpoint。")
    mei.say("Go")
    card = dana.sees(mei.account, button="Approve")
    assert "Paused before pay." in card.text and not CHINESE.search(card.text)


def test_a_refunds_card_does_not_take_on_the_customers_language(sayso, mei, dana):
    mei.command("agent support")
    mei.sees("已切换到 support。")
    sayso.model.respond = clerk
    mei.say("Hello")
    sayso.settle()
    order = re.search(r"(A\d+): Laptop", sayso.model.requests[-1].text)[1]
    mei.say(f"{order} 900")
    card = dana.sees(mei.account, button="Approve")
    assert "Laptop: paid" in card.text and "Agent: " in card.text
    assert not CHINESE.search(card.text.partition("Asked by")[0])  # After that, the conversation is quoted.


def test_commands_answer_in_the_language_of_whoever_typed_them(mei, dana):
    mei.command("help")
    assert "开始新对话" in mei.sees("像和同事聊天一样").text
    dana.command("help")
    assert "Start a new conversation" in dana.sees("as you would to a colleague").text
    mei.say("！status")
    mei.sees("当前没有正在运行的任务。")


def test_telegram_has_a_menu_of_commands_for_each_language(sayso):
    menus = {language: menu[0] for (_scope, language), menu in sayso.telegram.commands.items()}
    assert menus == {
        "": {"command": "new", "description": "Start a new conversation"},
        "zh": {"command": "new", "description": "开始新对话"},
    }


def test_telegrams_own_hint_to_reply_follows_the_reader(sayso):
    mei, dana = sayso.telegram("mei", locale="zh"), sayso.telegram("dana")
    room = sayso.telegram.room("hints", mei, dana)
    ask(mei, lambda: approve("pay", {"amount": 80}), room)
    dana.fill(dana.sees("amount: 80", room, button="Approve"), "Why?", button="Ask requester")
    assert "请回复此消息作答。" in mei.sees("关于你的申请", room).text


def test_slacks_own_words_in_a_modal_follow_the_reader(sayso):
    mei = sayso.slack("mei", locale="zh")
    ask(mei, lambda: approve("send", {"body": "很长的文字" * 8000}))
    mei.press("修改", mei.sees(button="修改"))
    assert "太长，无法在此修改" in str(mei.sees_modal().view["blocks"][-1])
