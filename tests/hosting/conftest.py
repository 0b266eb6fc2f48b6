import pytest

from sayso.bots.storage.database import SCHEMA, Database, metadata
from tests.hosting.harness import Chat


def opened(url, folder):
    db = Database(url, folder)
    with db.engine.begin() as connection:
        if url:
            connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
        metadata.create_all(connection)
    return db


@pytest.fixture
def either_db(database_url, tmp_path):
    db = opened(database_url, tmp_path)
    yield db
    db.close()


@pytest.fixture(scope="session")
def db(tmp_path_factory):
    db = opened(None, tmp_path_factory.mktemp("hosting"))
    yield db
    db.close()


@pytest.fixture
def chat(db):
    return Chat(db)


@pytest.fixture
def paid():
    return []
