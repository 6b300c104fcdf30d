"""The report's section on `prowess study`: both papers' tables and figures, on this project's data."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from pipeline.query.database import Database
from pipeline.report import figures
from pipeline.report.blocks import Block, Chart, Grid, Meter, Note, Section, spelled

Row = dict[str, Any]

NETWORK = re.compile(r"(.*BiRNN) \((.*)\)")
BASELINE = re.compile(r"(.*)-(.*)")


def study_section(database: Database) -> Section | None:
    section = Section("Study")
    results = database.rows("FROM leaderboard WHERE source = 'study' AND test IS NOT NULL")
    for task, found in groupby(sorted(results, key=itemgetter("task")), itemgetter("task")):
        rows = list(found)
        section.notes.extend(_verdict(task, rows))
        section.blocks.extend(_table_2(task, rows) if rows[0]["metric"] == "auc" else _figure_4(task, rows))
    curves = database.rows("FROM interest_study ORDER BY experiment, variant, minutes NULLS LAST")
    section.blocks.extend(_figure_2([row for row in curves if row["experiment"] == "modelers"]))
    finals = [row for row in curves if row["minutes"] is None and row["f"] is not None]
    if modelers := [row for row in finals if row["experiment"] == "modelers"]:
        best = max(modelers, key=itemgetter("f"))
        section.notes.append(
            Note(f"Interests: the best F is {best['f']:.3f}, by the variant ({best['variant']}).", headline=True)
        )
    columns = ["Experiment", "Variant", "Precision", "Recall", "R-precision", "F"]
    cells = [
        [
            *itemgetter("experiment", "variant", "precision", "recall", "r_precision")(row),
            Meter(f"{row['f']:.3f}", row["f"]),
        ]
        for row in finals
    ]
    section.blocks.append(Grid("Every interests trial", "On all of each user's activity.", columns, cells, "full"))
    return section if section.notes else None


def _verdict(task: str, rows: list[Row]) -> Iterator[Note]:
    """Each side's best is chosen on validation users, since choosing on test users would flatter it."""
    sign, rows = 1 if rows[0]["metric"] == "auc" else -1, [row for row in rows if row["validation"] is not None]
    sides = [[row for row in rows if bool(NETWORK.fullmatch(row["model"])) == ours] for ours in (True, False)]
    best = [max(side, key=lambda row: sign * row["validation"]) for side in sides if side]
    results = [
        f"{r['model']} has test {r['metric'].upper()} {spelled(r['test'])} ± {spelled(r['test_standard_error'])}"
        for r in best
    ]
    if len(results) == 2:
        yield Note(f"{task}: among networks, {results[0]}. Among baselines, {results[1]}.", headline=True)
    elif results:
        yield Note(f"{task}: {results[0]}.", headline=True)


def _table_2(task: str, rows: list[Row]) -> Iterator[Block]:
    errors = sorted(row["test_standard_error"] or 0 for row in rows)
    caption = f"AUC on test users. A typical standard error is {errors[len(errors) // 2]:.3f}."
    tables: dict[str, dict[tuple[str, str], float]] = {"Features": {}, "Network": {}}
    for row in rows:
        network = NETWORK.fullmatch(row["model"])
        if match := network or BASELINE.fullmatch(row["model"]):
            tables["Network" if network else "Features"][match[1], match[2]] = row["test"]
    for (corner, cells), name in zip(tables.items(), ("baselines", "networks"), strict=True):
        sides, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
        grid = [[side, *(cells.get((side, column)) for column in columns)] for side in sides]
        yield Grid(f"Table 2 for {task}: {name}", caption, [corner, *columns], grid)


def _figure_4(task: str, rows: list[Row]) -> Iterator[Block]:
    networks = [NETWORK.fullmatch(row["model"]) for row in rows]
    names = [network[1] if network else row["model"] for network, row in zip(networks, rows, strict=True)]
    errors = [row["test_standard_error"] or 0 for row in rows]
    figure = figures.error_bars(names, [row["test"] for row in rows], errors, list(map(bool, networks)))
    yield Chart(f"Figure 4 for {task}", "On test users, with standard errors. Lower is better.", figure, "full")


def _figure_2(rows: list[Row]) -> Iterator[Block]:
    """A line for each modeler at the paper's 30-minute segments, and one for the baseline."""
    rows = [row for row in rows if row["variant"].endswith(", default, 30 min") or row["variant"] == "tf-idf"]
    minutes = sorted({row["minutes"] for row in rows} - {None})
    steps = {step: number for number, step in enumerate([*minutes, None])}
    ticks = {"tickvals": list(steps.values()), "ticktext": [*map(str, minutes), "all"]}
    for grade, name in (("precision", "Precision"), ("recall", "Recall"), ("f", "F")) if rows else ():
        series = {}
        for variant, found in groupby(rows, itemgetter("variant")):
            points = list(found)
            series[variant.partition(",")[0]] = [steps[p["minutes"]] for p in points], [p[grade] for p in points]
        figure = figures.lines(series, ticks | {"title": {"text": "Minutes of activity"}}, {"range": [0, 1.05]})
        yield Chart(f"Figure 2: {name}", "Of the groups, by object modeler.", figure, "third")
