"""A real PgBouncer, in transaction mode."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from sayso.bots.testing.runners import wait_until
from tests.postgres import USER
from tests.trials.crash.fleet import free_port

SETTINGS = """
[databases]
* = host={server.host} port={server.port} user={server.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""


class PgBouncer:
    def __init__(self, program, folder, database_url):
        server, self._port = sa.make_url(database_url), free_port()
        self.url = server.set(host="127.0.0.1", port=self._port).render_as_string(hide_password=False)
        settings = folder / "pgbouncer.ini"
        password = f"password={server.password}" if server.password else ""
        settings.write_text(SETTINGS.format(server=server, port=self._port, password=password))
        self._command = [program, "--quiet", settings]

    def start(self):
        self._process = subprocess.Popen(self._command, user=USER)
        wait_until(self._listens, 30, "PgBouncer to start")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True


@contextmanager
def pgbouncer_before(database_url):
    program = shutil.which("pgbouncer", path=os.pathsep.join((os.environ["PATH"], "/usr/sbin")))
    if not program:
        pytest.skip("PgBouncer is not installed")
    with tempfile.TemporaryDirectory(prefix="sayso-pgbouncer-") as folder:
        if USER:
            shutil.chown(folder, USER)
        pooler = PgBouncer(program, Path(folder), database_url)
        pooler.start()
        try:
            yield pooler
        finally:
            pooler.kill()
