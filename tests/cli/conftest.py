import logging
import os
import sys
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from sayso.bots.cli import app
from sayso.bots.environment import VARIABLES


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty working directory, in a process whose variables and logging are put back afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(sys, "path", list(sys.path))
    loggers = [logging.getLogger(name) for name in ("", "sayso", "dbos")]
    before = [(list(logger.handlers), logger.level, logger.propagate) for logger in loggers]
    with patch.dict(os.environ):
        for name in (*VARIABLES.values(), "OPENAI_API_KEY", "OPENAI_BASE_URL", "SAYSO_MODEL"):
            os.environ.pop(name, None)
        yield tmp_path
    logging.captureWarnings(False)
    for logger, (handlers, level, propagate) in zip(loggers, before, strict=True):
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


@pytest.fixture
def cli():
    return lambda *arguments, **options: CliRunner().invoke(app, arguments, catch_exceptions=False, **options)
