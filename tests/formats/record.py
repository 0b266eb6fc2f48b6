"""Saves small databases of the present format: `python -m tests.formats.record`.

Run it once for each new format. The files of a released format never change.
"""

import tempfile
from pathlib import Path

from sayso.bots.testing import Kit, call
from tests.formats import gates, shop, snapshots


def leave_things_waiting(sayso, alice, dana, carla, tom):
    sayso.model.script(call("remember", fact="Alice lives in Köln."), "I will remember that.")
    alice.say("I have moved")
    alice.sees("I will remember that.")

    sayso.model.script(call("refund", order="A1", amount=900))
    alice.say("Refund A1")
    alice.sees("A1", button="Approve")
    alice.say("And where do I live?")
    alice.sees("still waiting")

    sayso.model.script(call("refund", order="B2", amount=500))
    carla.say("Refund B2")
    carla.press("Edit", carla.sees("B2", button="Edit"))
    carla.press("amount: 500")
    carla.say("40", reply_to=carla.sees("Now: 500"))
    carla.sees("500 → 40", button="Save")

    sayso.model.script(call("credit", order="C3", amount=70), "It is with finance.")
    tom.say("Credit C3")
    tom.sees("It is with finance.")
    dana.sees("C3", button="Approve")


def main():
    with tempfile.TemporaryDirectory() as scratch, Kit(Path(scratch)) as sayso:
        sayso.start(shop.graph([]), toml=shop.TOML)
        leave_things_waiting(sayso, **snapshots.cast(sayso))
        sayso.settle()
        sayso.stop()
        print(snapshots.save(sayso))
    with tempfile.TemporaryDirectory() as scratch, Kit(Path(scratch)) as sayso:
        people = gates.create_people(sayso)
        sayso.start(gates.build_graph([], {"limit": 500}))
        for name, person in people.items():
            person.say(name)
        people["second"].sees("First name?")
        people["second"].say("Ada")
        sayso.settle()
        sayso.stop()
        print(snapshots.save(sayso, "interrupts", gates.create_people))


if __name__ == "__main__":
    main()
