import re
import shlex
from pathlib import Path

import pytest

from pipeline.api import Prowess, UserError
from pipeline.cli.main import main
from tests.pipeline.report.sample import TOML, USERS, finished_project, write_logs  # noqa: F401

MANUAL = (Path(__file__).parents[2] / "docs" / "analysts.md").read_text()


def test_it_runs_stages_and_sees_their_tables(make_project, in_process):
    root = make_project(TOML).root
    write_logs(root)
    project = Prowess(root)
    assert len(project.table("labels")) == 0
    project.run("ingest_labels")
    assert sorted(project.frame("labels")["user_id"]) == sorted(USERS[:140])
    assert len(project.table("sessions")) == 0


def test_mistakes_are_user_errors(finished, tmp_path):
    with pytest.raises(UserError, match=r"no prowess\.toml"):
        Prowess(tmp_path)
    with pytest.raises(UserError, match=r"There are: .*scores"):
        Prowess(finished.root).table("scores; DROP VIEW scores")


def test_the_manuals_examples_run(finished, monkeypatch, capsys):
    """On this project, in place of the manual's."""
    monkeypatch.setenv("PROWESS_PROJECT", str(finished.root))
    manual = MANUAL.replace('"myproject"', repr(str(finished.root))).replace("ann@example.com", "user6")
    commands = re.findall(r"^prowess ((?:query|explain).*?)(?: > \S+)?(?: +# .*)?$", manual, re.MULTILINE)
    assert len(commands) >= 5
    for command in commands:
        main(shlex.split(command))
        assert capsys.readouterr().out
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert len(names["scores"]) == len(USERS)
    assert names["page"].exists()
