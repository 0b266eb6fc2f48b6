import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from sayso.bots.testing.isolation import without_services


@contextmanager
def running_dev(folder, *arguments, **variables):
    """Gives the address of a real `sayso dev`."""
    command = [sys.executable, "-m", "sayso.bots.cli", "dev", "--port", "0", "--no-browser", *arguments]
    env = without_services(os.environ) | variables
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def open_dev(tmp_path):
    """Starts `sayso dev` in `tmp_path`, and gives its page."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=40_000)
    errors = []
    with ExitStack() as exits:

        def open_page(*arguments, **variables):
            url = exits.enter_context(running_dev(tmp_path, *arguments, **variables))
            browser = exits.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
            page = browser.new_page(viewport={"width": 1360, "height": 800})
            page.on("pageerror", lambda error: errors.append(error.message))
            page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
            page.goto(url)
            return page

        yield open_page
    assert errors == []
