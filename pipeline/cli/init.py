"""`prowess init`: look at the files, show how they read, and write `prowess.toml`."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from pipeline.config import FILE_NAME, FORMAT, Config, load_config
from pipeline.console import console, counted
from pipeline.errors import UserError
from pipeline.query.output import printable
from pipeline.reading import preview
from pipeline.reading.errors import DamagedFileError
from pipeline.reading.files import NoFilesError, list_files
from pipeline.reading.labels import read_groups, read_labels
from pipeline.reading.settings import ActivitySource, GroupSource, LabelSource, LogSource, Source, UsageSource

STAND_INS = {"null", "none", "undefined", "anonymous", "unknown", "guest", "nan", "n/a", "\\n", "(not set)", "-", "-1"}

PREAMBLE = f"""\
# A prowess project. `prowess run` brings it up to date, and `prowess init .` shows how its files are read.
# A field such as user_id is a column's name or a DuckDB expression. Paths start at this folder.
format = {FORMAT}
"""
HINTS = {
    "usage": '# timezone = "Europe/Berlin"  # of times that name no zone; UTC by default\n',
    "activity": '# timezone = "Europe/Berlin"  # of times that name no zone; UTC by default\n',
    "labels": '# order = ["novice", "expert"]  # labels that are words, from the least skilled\n',
    "groups": "",
}
SESSIONS = """
[sessions]
# gap_minutes = 30  # a longer pause starts a new session, where the log has no session ids
# drop_actions = ["heartbeat"]
# rename_actions = { "zoom_*" = "zoom" }
# drop_users = ["*@example.com"]
"""


def run(directory: Path, usage: list[str], labels: list[str], activity: list[str], groups: str | None) -> None:
    root = Path(os.path.abspath(directory.expanduser()))  # noqa: PTH100 (links stay as the user wrote them)
    if (root / FILE_NAME).exists():
        if usage or labels or activity or groups:
            raise UserError(f"{directory} is a project already. Add sources to its {FILE_NAME}, or use another folder.")
        config = load_config(root)
        _show([*config.usage, *config.labels, *config.activity, *filter(None, [config.groups])], root)
        return
    if root.exists() and not root.is_dir():
        raise UserError(f"{directory} is a file. Name a folder for the project.")
    if (labels and not usage) or (groups and not activity) or not (usage or activity):
        raise UserError("Name the logs: --usage PATH for skills (with --labels), or --activity PATH for interests.")

    sources: list[Source] = [
        *(UsageSource(path=_located(path, root)) for path in usage),
        *_as_tasks([_located(path, root) for path in labels]),
        *(ActivitySource(path=_located(path, root)) for path in activity),
        *([GroupSource(path=_located(groups, root))] if groups else []),
    ]
    for source in sources:
        list_files(source, root)
    try:
        for index, source in enumerate(sources):
            settle = preview.settle if isinstance(source, LogSource) else preview.pin_columns
            sources[index] = settle(source, root)  # type: ignore[type-var]
        _show(sources, root)
    except (NoFilesError, DamagedFileError):
        raise
    except UserError as error:
        draft = f"format = {FORMAT}\n" + "".join(f"\n{_section(source)}" for source in sources)
        raise UserError(
            f"{error}\n\nNothing was written. Save the lines below as {directory / FILE_NAME}, mend or add to them, "
            f"and check the result with `prowess init {directory}`.\n\n{draft}"
        ) from None

    text = (
        PREAMBLE + "".join(f"\n{_section(source)}{HINTS[source.KIND]}" for source in sources) + SESSIONS * bool(usage)
    )
    Config.model_validate(tomllib.loads(text))
    root.mkdir(parents=True, exist_ok=True)
    (root / FILE_NAME).write_text(text, "utf-8")
    console.print(f"Wrote {directory / FILE_NAME}. Next: prowess run --project {directory}", style="bold")


def _located(path: str, root: Path) -> str:
    """Relative for files inside the project, so that they move with it."""
    return path if "://" in path else os.path.abspath(Path(path).expanduser()).removeprefix(f"{root}/")  # noqa: PTH100


def _as_tasks(paths: Sequence[str]) -> list[LabelSource]:
    sources, seen = [], Counter[str]()
    for path in paths:
        task = LabelSource.model_validate({"path": path}).task
        seen[task] += 1
        sources.append(LabelSource(path=path, task=task if seen[task] == 1 else f"{task[:60]}_{seen[task]}"))
    return sources


def _section(source: Source) -> str:
    settings = source.model_dump(mode="json", exclude_defaults=True)
    names = dict.fromkeys(name for name in ("path", "task", "preset", *source.FIELDS, *settings) if name in settings)
    # JSON's strings, lists and booleans are TOML's too.
    return source.heading + "\n" + "".join(f"{n} = {json.dumps(settings[n], ensure_ascii=False)}\n" for n in names)


def _show(sources: Sequence[Source], root: Path) -> None:
    logs: dict[str, list[preview.Preview]] = {"usage": [], "activity": []}
    for source in sources:
        heading, _, settings = _section(source).partition("\n")
        console.print(heading, style="bold")
        console.print(settings)
        if isinstance(source, LogSource):
            logs[source.KIND].append(preview.preview(source, root))
            _show_log(source, logs[source.KIND][-1])
        elif isinstance(source, LabelSource):
            table = read_labels(source, root)
            console.print(f"  {_describe_labels(table['label'].to_pylist())}")
            _show_matches(source, table["user_id"].to_pylist(), logs["usage"])
        elif isinstance(source, GroupSource):
            table = read_groups(source, root)
            console.print(f"  {counted(len(table['group'].unique()), 'group')}.")
            _show_matches(source, table["user_id"].to_pylist(), logs["activity"])
        console.print()


def _show_log(source: LogSource, seen: preview.Preview) -> None:
    problems = [
        f"Rejected for {reason}: {count:,}, such as {_brief(seen.examples.get(reason), 100)}"
        for reason, count in seen.rejects.most_common(5)
    ]
    if not seen.rows:
        error = DamagedFileError if seen.damaged else UserError
        raise error("\n".join([f"{source.path} has no events that can be read.", *seen.damaged[:3], *problems]))
    filled = [name for name in seen.first_rows[0] if any(row[name] is not None for row in seen.first_rows)]
    lines = [filled, *([_brief(row[name], 24) for name in filled] for row in seen.first_rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        console.print("  " + "  ".join(map(str.ljust, line, widths)).rstrip(), style="dim" if line is filled else None)
    console.print()

    kind = "action" if source.KIND == "usage" else "event type"
    counts = ", ".join(map(counted, (seen.rows, len(seen.users), len(seen.actions)), ("event", "user", kind)))
    console.print(f"  {counts}." if seen.whole else f"  In a sample of the files: {counts}.")
    noise = dict.fromkeys(source.noise, " (noise)")
    commonest = (
        f"{_brief(name, 40)} {n / seen.rows:.0%}{noise.get(name, '')}" for name, n in seen.actions.most_common(8)
    )
    console.print(f"  Commonest: {', '.join(commonest)}")
    for user in sorted(user for user in seen.users if user.lower() in STAND_INS):
        column = f'"{source.user_id or "user_id"}"'
        fix = f"user_id = '''nullif({column}, '{user}')'''"
        problems.append(f"One user is called {user!r}. If that stands for nobody, set {fix}")
    for problem in problems + [f"Will be set aside: {damage}" for damage in seen.damaged[:5]]:
        console.print(f"  {problem}", style="yellow")


def _describe_labels(labels: list[float]) -> str:
    counts = Counter(labels)
    low, high = min(counts), max(counts)
    if set(counts) == {1}:
        return "A list of skilled users. Other active users will be sampled to rank them against."
    if len(counts) == 2:
        return f"Two values: {counts[high]:,} skilled ({high:g}) and {counts[low]:,} not ({low:g}). Graded by AUC."
    return f"{counted(len(counts), 'value')} from {low:g} to {high:g}. Graded by mean squared error."


def _show_matches(source: Source, users: list[str], logs: Sequence[preview.Preview]) -> None:
    known = set().union(*(log.users for log in logs))
    whole = all(log.whole for log in logs)
    matched = len(known.intersection(users))
    line = f"{matched:,} of {counted(len(users), 'user')} match the log{'' if whole else ' in that sample'}."
    if matched < len(users) / 2:
        line += f" Ids here look like {min(set(users) - known)!r}, and in the log like {min(known)!r}."
    if whole and not matched:
        raise UserError(f"{source.path}: {line} Check `user_id` in both.")
    console.print(f"  {line}", style="yellow" if matched < len(users) / 2 else None)


def _brief(value: object, width: int) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    return printable("" if value is None else str(value), width)
