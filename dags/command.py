"""The one operator of the DAGs, which runs the `prowess` command."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, BaseOperatorLink, Context

from pipeline.stages import RUN_LINK


class MlflowRun(BaseOperatorLink):
    name = "MLflow run"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.run_page


class Prowess(BaseOperator):
    """It has no templated fields and uses no shell, so paths and names reach the command as they are."""

    operator_extra_links = (MlflowRun(),)
    run_page = ""

    def __init__(self, *, python: str, project: str, command: Sequence[str], **options: Any) -> None:
        super().__init__(**options)
        self.python, self.project, self.command = python, project, command

    def execute(self, context: Context) -> Any:
        """The DAG's parameters become options of the command."""
        self.call(*(f"--{name}={value}" for name, value in context["params"].items() if name in self.params))

    def call(self, *options: str) -> None:
        line = [self.python, "-P", "-m", "pipeline", *self.command, f"--project={self.project}", *options]
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8") as process:
            self._process, last = process, ""
            try:
                for last in map(str.rstrip, process.stdout or ()):
                    self.log.info("%s", last)
                    if last.startswith(RUN_LINK):
                        self.run_page = last.removeprefix(RUN_LINK)
            except BaseException:
                # A timeout is raised here, and leaving the block would wait for the command.
                self.on_kill()
                raise
        if process.returncode:
            raise RuntimeError(f"prowess {' '.join(self.command)} failed: {last}")

    def on_kill(self) -> None:
        """Every stage is safe to kill, and Spark follows its driver."""
        if process := getattr(self, "_process", None):
            process.kill()


class PlanStudy(Prowess):
    def execute(self, context: Context) -> list[list[str]]:
        """The command of each trial that is left."""
        with tempfile.TemporaryDirectory() as folder:
            self.call(f"--plan={folder}/trials.json")
            return [["study", f"--trial={name}"] for name in json.loads(Path(folder, "trials.json").read_text())]
