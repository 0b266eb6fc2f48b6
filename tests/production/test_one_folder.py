from sayso.sandbox import Sandbox
from tests.trials.crash.fleet import Fleet
from tests.trials.crash.world import World


async def test_a_second_process_on_one_sqlite_folder_is_refused_and_harms_nothing(tmp_path):
    async with Sandbox() as sandbox:
        with Fleet(sandbox, tmp_path, World(sandbox).toml, None, ("socket", "polling")) as fleet:
            first, second = fleet.add(), fleet.add()
            await first.start()
            await second.start()

            assert await second.ended() != 0
            assert "Another Sayso is using" in second.log.read_text()
            alice = sandbox.telegram.person("alice")
            await alice.say("m1 hello")
            await alice.sees("m1 END")
