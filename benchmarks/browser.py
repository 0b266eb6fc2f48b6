"""The page of a real `sayso dev`, timed by a real browser's clock."""

import asyncio
import os
import re
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.async_api import Page, async_playwright

from sayso.bots.testing.isolation import without_deployment, without_services

from .lab import HERE, PATIENCE, SAYSO

SIZES = (20, 200)
REPEATS = 5
PLATFORMS = ("slack", "telegram")
SETTINGS = """
when_busy = "one_by_one"  # The chat is filled in one burst.
limits = { messages_per_minute = 1000, queue_depth = 100 }
"""

# Gives the time of the first paint after the chat has that many messages.
_PAINTED = """(platform, count) => new Promise((resolve) => {
  const look = () => {
    if (document.querySelectorAll(`#${platform} article`).length < count) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  };
  const observer = new MutationObserver(look);
  observer.observe(document, { childList: true, subtree: true });
  look();
})"""
_SAY = """async ([platform, times]) => {
  const input = document.querySelector(`#${platform} textarea`);
  const shown = document.querySelectorAll(`#${platform} article`).length;
  const began = performance.now();
  for (let number = 0; number < times; number++) {
    input.value = "How is my order doing?";
    input.form.requestSubmit();
  }
  return (await painted(platform, shown + 2 * times)) - began;
}"""


async def time_page() -> dict[str, list[float]]:
    """Median seconds, at each size."""
    figures: dict[str, list[float]] = defaultdict(list)
    async with asyncio.timeout(PATIENCE), _sayso_dev() as url, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(viewport={"width": 1360, "height": 800})
        await page.add_init_script(f"window.painted = {_PAINTED}")
        await page.goto(url)
        await page.get_by_text("Running", exact=True).wait_for()
        for size in SIZES:
            for platform in PLATFORMS:
                missing = size - await page.locator(f"#{platform} article").count()
                await page.evaluate(_SAY, [platform, missing // 2 - REPEATS])
                times = [await _answer(page, platform) for _ in range(REPEATS)]
                figures[f"Message to answer on screen, {platform.title()}"].append(median(times))
            figures["Loading the page"].append(median([await _load(page, size) for _ in range(REPEATS)]))
    return figures


async def _answer(page: Page, platform: str) -> float:
    await asyncio.sleep(0.1)
    return await page.evaluate(_SAY, [platform, 1]) / 1000


async def _load(page: Page, size: int) -> float:
    await page.reload(wait_until="commit")
    return await page.evaluate("(size) => painted('telegram', size)", size) / 1000


@asynccontextmanager
async def _sayso_dev() -> AsyncIterator[str]:
    with TemporaryDirectory(prefix="sayso-benchmark-") as folder:
        await asyncio.to_thread(Path(folder, "sayso.toml").write_text, SETTINGS)
        process = await asyncio.create_subprocess_exec(
            *(*SAYSO, "dev", f"{HERE}/agents/parrot.py:graph", "--port", "0", "--no-browser"),
            cwd=folder,
            env={**without_services(without_deployment(os.environ)), "SAYSO_PACE": "false"},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            assert process.stdout
            if not (found := re.search(r"http://\S+", (await process.stdout.readline()).decode())):
                raise RuntimeError("sayso dev did not start.")
            yield found[0]
        finally:
            process.terminate()
            await process.wait()
