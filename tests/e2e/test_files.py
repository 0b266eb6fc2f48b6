import base64
import os

from langchain.agents import create_agent

from sayso.approvals import send_file
from sayso.bots.testing import File, call
from tests.e2e.bank import model, texts


def test_images_pdfs_and_text_files_reach_the_model_as_one_message(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    files = [File("a.png", b"\x89PNG one"), File("b.jpg", b"\xff\xd8 two")]
    alice.say("compare these", files=files)
    sayso.settle()
    [request] = sayso.model.requests
    sent = str(request.messages[-1]["content"])
    assert "compare these" in sent and all(base64.b64encode(file.data).decode() in sent for file in files)

    alice.say("", files=[File("terms.pdf", b"%PDF-1.7")])
    sayso.settle()
    assert "data:application/pdf;base64," in str(sayso.model.requests[-1].messages[-1])
    alice.say("", files=[File("notes.csv", "\ufeffname\r\n张三\r\n".encode())])
    alice.sees("张三")


def test_a_voice_note_is_transcribed(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    alice.say("", files=[File("note.ogg", b"where is my order", voice=True)])
    alice.sees("Heard: where is my order")
    sayso.model.fail("audio.transcriptions", "400")
    alice.say("", files=[File("note.ogg", b"again", voice=True)])
    alice.sees("could not transcribe")


def test_files_that_cannot_be_used_are_named(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), toml='[limits]\nfile_bytes = "1kB"')
    for file, reply in (
        (File("tool.zip", b"PK"), "cannot read tool.zip"),
        (File("big.pdf", bytes(1001)), "big.pdf is too large"),
        (File("old.txt", "café".encode("cp1252")), "old.txt is not UTF-8"),
    ):
        alice.say("", files=[file])
        alice.sees(reply)
    sayso.settle()
    assert sayso.model.requests == [] and len(texts(alice)) == 3


def test_a_graph_sends_a_file_back(sayso, messenger, bank):
    def report() -> str:
        """Make the report."""
        send_file("report.csv", b"a,b\n")
        return "sent"

    alice = messenger("alice")
    sayso.start(create_agent(model(), [report]))
    sayso.model.script(call("report"))
    alice.say("report, please")
    alice.sees("Heard: sent")
    assert [(file.name, file.data) for message in alice.messages for file in message.files] == [
        ("report.csv", b"a,b\n")
    ]


def test_a_file_is_stored_once_however_long_the_conversation(sayso, bank):
    alice, size = sayso.slack("alice"), 1_000_000
    sayso.model.context_tokens = 10 * size
    sayso.start(bank.graph())
    alice.say("look", files=[File("a.png", os.urandom(size))])
    alice.sees("Heard: look")
    for number in range(5):
        alice.say(f"turn {number}")
        alice.sees(f"Heard: turn {number}")
    sayso.stop()
    assert size < (sayso.data_folder / "sayso.db").stat().st_size < 2 * size


def test_a_changed_message_keeps_its_files(sayso, messenger, bank):
    alice, picture = messenger("alice"), File("a.png", b"\x89PNG one")
    sayso.start(bank.graph())
    alice.say("first", files=[picture])
    for before, after in (("first", "second"), ("second", "third")):
        alice.sees(f"Heard: {before}")
        alice.command("history")
        alice.press("1", alice.sees("Pick a point"))
        alice.fill(alice.sees(before, button="Change the message"), after, button="Change the message")
    alice.sees("Heard: third")
    [message] = sayso.model.requests[-1].messages
    assert str(message).count(base64.b64encode(picture.data).decode()) == 1
