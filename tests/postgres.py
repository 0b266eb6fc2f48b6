"""A throw-away Postgres. `python -m tests.postgres COMMAND…` runs a command with TEST_POSTGRES_URL set."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Postgres refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def find_programs() -> Path | None:
    """The folder of the server's programs, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    found = [Path(on_path)] if on_path else debian
    return found[0].resolve().parent if found else None


@dataclass(frozen=True)
class Postgres:
    programs: Path
    folder: Path
    port: int
    fsync: bool = False

    @property
    def url(self) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def create(self) -> None:
        self._run(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self.fsync} -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--log=server.log", f"--options={options}")

    def stop(self) -> None:
        """Without a shutdown, as in a crash."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program: str, *arguments: str) -> None:
        command = [self.programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=USER, stdout=subprocess.DEVNULL, check=True)


@contextmanager
def throwaway_postgres(programs: Path, *, fsync: bool = False) -> Iterator[Postgres]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="sayso-postgres-") as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(programs, Path(folder), port, fsync)
        server.create()
        server.start()
        try:
            yield server
        finally:
            server.stop()


def main(command: list[str]) -> int:
    if os.environ.get("TEST_POSTGRES_URL"):
        return subprocess.call(command)
    if programs := find_programs():
        with throwaway_postgres(programs) as server:
            return subprocess.call(command, env=os.environ | {"TEST_POSTGRES_URL": server.url})
    status = subprocess.call(command)
    print("Postgres is not installed, so the tests that need it were skipped.")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
