"""The long crash trial: `python -m tests.trials.crash --help`."""

import argparse
import asyncio
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.trials.crash.checker import BREACHES
from tests.trials.crash.trial import Plan, run_trial

DEFAULTS = {"turns": 10_000, "approvals": 2_000, "kills": 200}
OPTIONS = ("turns", "approvals", "kills", "replicas", "people", "mishap_every", "patience", "seed")


def main():
    parser = argparse.ArgumentParser(description="With --replicas 1, the bot runs on SQLite.")
    for name in OPTIONS:
        default = getattr(Plan(**DEFAULTS), name)
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=str(default))
    plan = Plan(**vars(parser.parse_args()))
    folder = Path(tempfile.mkdtemp(prefix="sayso-crash-"))
    print(f"Logs, the journal and the evidence go to {folder}", flush=True)
    result = asyncio.run(run_trial(plan, folder, partial(print, flush=True)))
    for breach in result.breaches:
        print(f"BREACH {breach.kind}: {breach.detail}")
    counts = {kind: sum(breach.kind == kind for breach in result.breaches) for kind in BREACHES}
    for name, figure in (result.figures | counts).items():
        print(f"{name:<42}{figure}")
    return bool(result.breaches)


sys.exit(main())
