import re
import subprocess
import sys
from pathlib import Path

WITH_AN_INSTANT_MODEL = "from benchmarks import __main__, teams; teams.MODEL_SECONDS = 0; __main__.main()"


def test_a_benchmark_runs_a_real_bot_beside_its_baseline_and_prints_their_figures(postgres_url):
    command = [sys.executable, "-c", WITH_AN_INSTANT_MODEL, "support", "--postgres", postgres_url]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    calls = re.findall(r"Calls to the model \| (\d+) \| textbook: (\d+)", done.stdout)
    assert calls == [("13", "28"), ("16", "30")], done.stderr
