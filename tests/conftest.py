import os
import uuid

import psycopg
import pytest
import sqlalchemy as sa
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def new_postgres_database():
    """Databases outlive their tests, whose bots may still be stopping."""
    server = os.environ.get("TEST_POSTGRES_URL")
    if not server:
        pytest.skip("Postgres is not installed")
    names = []
    with psycopg.connect(server, autocommit=True) as admin:

        def create():
            names.append(f"test_{uuid.uuid4().hex}")
            admin.execute(f"CREATE DATABASE {names[-1]}")
            return sa.make_url(server).set(database=names[-1]).render_as_string(hide_password=False)

        yield create
        for name in names:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url(new_postgres_database):
    """An empty database on the server that `make test` starts."""
    return new_postgres_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """Runs the test on both databases. None stands for SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None
