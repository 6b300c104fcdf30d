"""Models' results and what they mean, as rows of `leaderboard` and `findings`."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.project import Project
from pipeline.skills.tables import FINDINGS
from training.skills.metrics import Floats, Metric, estimate


@dataclass(frozen=True)
class Finding:
    task: str
    finding: str
    value: float
    text: str
    warning: bool = False


def grades(split: str, metric: Metric, labels: Floats, scores: Floats) -> dict[str, float]:
    """A split's columns of a result. None at all where it has too few users for the metric."""
    found = estimate(metric, labels, scores)
    if np.isnan(found.value):
        return {}
    extras = {f"{split}_{name}": value for name, value in asdict(found).items() if name != "value"}
    return {split: found.value, **extras}


def spelled(metric: str, value: float) -> str:
    if metric == "auc":
        return f"AUC {value:.3f}"
    return f"MSE {value:,.0f}" if value >= 1000 else f"MSE {value:.4g}"


def summary(result: dict[str, Any]) -> str:
    figures = (
        f"{spelled(result['metric'], result[s])} on {s}" for s in ("validation", "test") if result.get(s) is not None
    )
    return ", ".join(figures)


def record(project: Project, stage: str, findings: list[Finding]) -> list[str]:
    """Store a stage's findings. Returns its warnings, to be shown."""
    rows = [{"stage": stage, **asdict(finding)} for finding in findings]
    project.lake.replace(FINDINGS, pa.Table.from_pylist(rows, FINDINGS.schema), stage)
    return [f"{finding.task}: {finding.text}" for finding in findings if finding.warning]
