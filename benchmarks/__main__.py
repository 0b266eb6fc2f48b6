"""`python -m benchmarks [NAME…]`. `make benchmark` installs the baselines first."""

import argparse
import gc
import os
import platform
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import psycopg
import uvloop

from tests.postgres import find_programs, throwaway_postgres

from . import agno_slack, growth, report, rest, teams, turns
from .lab import Lab

WITH_TARGETS = {
    "throughput": turns.throughput,
    "elsewhere": turns.elsewhere,
    "latency": turns.latency,
    "replicas": turns.replicas,
    "acknowledgements": turns.acknowledgements,
    "long": growth.long_conversation,
    "storage": growth.storage,
    "support": teams.support,
    "planner": teams.planner,
    "waiting": growth.waiting,
}
BENCHMARKS = WITH_TARGETS | {"chat": rest.in_chat, "terminal": rest.in_terminal, "page": rest.page}


async def run(names: list[str], postgres_url: str, agno_python: Path) -> None:
    if WITH_TARGETS.keys() & names:
        report.heading("Work", "Sayso", "Against", "Ratio", "Target")
    for name, benchmark in BENCHMARKS.items():
        if name in names:
            async with AsyncExitStack() as exits:
                await benchmark(Lab(postgres_url, agno_python, exits))
            gc.collect()


def describe_machine(postgres_url: str) -> str:
    with psycopg.connect(postgres_url) as server:
        [(version, fsync)] = server.execute(
            "SELECT current_setting('server_version'), current_setting('fsync')"
        )
    return f"{os.cpu_count()} cores, Python {platform.python_version()}, Postgres {version}, fsync {fsync}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--postgres", metavar="URL", help="a server to make databases on; default: a new one")
    parser.add_argument("--agno", type=Path, default=Path(".venv/agno/bin/python"), help="a Python with Agno")
    given = parser.parse_args()
    if unknown := set(given.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(BENCHMARKS)}")
    agno_slack.install()
    gc.set_threshold(100_000, 50, 1000)  # A collection here would look like a slow bot.
    with ExitStack() as exits:
        if not (url := given.postgres):
            programs = find_programs() or parser.error("install Postgres, or give --postgres")
            url = exits.enter_context(throwaway_postgres(programs, fsync=True)).url
        print(describe_machine(url))
        uvloop.run(run(given.names or list(BENCHMARKS), url, given.agno.absolute()))


if __name__ == "__main__":
    main()
