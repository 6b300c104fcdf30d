"""The README's and the tutorial's commands and code run as they stand."""

import re
import shlex
from pathlib import Path

import pytest
from pyarrow import csv

from pipeline.cli.main import main
from pipeline.demo import activity, usage

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_what_a_page_shows_works(page, in_process, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    editor = usage.simulate(users=80)
    csv.write_csv(editor.events.select(["user_id", "timestamp", "action"]), "events.csv")
    csv.write_csv(editor.labels, "skill.csv")
    csv.write_csv(activity.simulate(0)[0], "activity.csv")
    settings = tmp_path / "my-project/prowess.toml"

    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S):
        if language == "python":
            exec(block, {})
        elif language == "toml":
            settings.write_text(settings.read_text().replace("[sessions]\n", f"[sessions]\n{block}"))
        for command in re.findall(r"^prowess (.*)", block, re.M):
            main(shlex.split(command))
            if command.startswith("init"):
                # The network has tests of its own, and would take most of this one's time.
                settings.write_text(settings.read_text() + '[skills]\nnetwork = "none"\n')

    assert re.search(r"user_id.*score.*percentile.*\n *user0\d+", capfd.readouterr().out)
    assert (tmp_path / "my-project/reports/report.html").exists()
