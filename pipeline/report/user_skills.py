"""One user's score in one task, and the sessions and actions behind it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.console import counted
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.query.database import Database
from pipeline.report import figures
from pipeline.report.blocks import Block, Chart, Chip, Grid, Meter, Note, Section, Tiles, chips, spelled

if TYPE_CHECKING:
    from pipeline.skills.explain import Explanation, SessionEffect

CAVEATS = {
    "thin": "They have too few actions for the score to be trusted.",
    "stale": "They have not been seen lately, so the score may be out of date.",
    "anonymous": "This is a device with no one login, which several people may share.",
    "bot": "Most of their actions came at a rate that no person could sustain.",
}
MAP_SESSIONS = 30
MAP_ACTIONS = 60
LISTED_SESSIONS = 5
LISTED_SEQUENCES = 10


def user_skills(project: Project, database: Database, score: dict[str, Any]) -> Section:
    """`score` is the user's row of `scores`."""
    from pipeline.skills.explain import explain
    from training.skills.storage import FormatError

    task, user, percentile = score["task"], score["user_id"], score["percentile"]
    section = Section(f"Skills: {task}")
    rank = "" if percentile is None else f", above {int(percentile)}% of users"
    text = f"Scores {spelled(score['score'])}{rank}, from {counted(score['n_sessions'], 'session')}."
    section.notes.append(Note(text, headline=True))
    if score["status"] in CAVEATS:
        section.notes.append(Note(CAVEATS[score["status"]], warning=True))
    labels = database.rows("SELECT label FROM labels WHERE task = $task AND user_id = $user", task=task, user=user)
    tiles = {
        "Score": spelled(score["score"]),
        "Percentile": spelled(None if percentile is None else int(percentile)),
        "Known label": f"{labels[0]['label']:g}" if labels else "none",
        "Sessions": spelled(score["n_sessions"]),
        "Last seen": spelled(score["last_seen"]),
    }
    section.blocks.append(Tiles(f"By version {score['model_version']} of the model", tiles))

    try:
        found = explain(project, task, user)
    except FormatError:
        raise UserError(f"The champion of {task} is from another release. `prowess run` replaces it.") from None
    notable = max((abs(sequence.effect) for sequence in found.sequences), default=0) / 10
    for verb, sign in (("Raised", 1), ("Lowered", -1)):
        if sequences := [" → ".join(s.actions) for s in found.sequences if sign * s.effect > notable][:3]:
            section.notes.append(Note(f"{verb} most by: {'; '.join(sequences)}.", headline=True))
    section.blocks.extend(_sessions(found))
    section.blocks.append(_sequences(found))
    section.blocks.extend(_history(database, task, user))
    return section


def _sessions(found: "Explanation") -> Iterator[Block]:
    """Shaded by attention where the champion holds a network, and else by what leaving each part out does."""
    attends = found.sessions[0].attention is not None
    weights = _scaled(np.array([s.attention if attends else s.effect for s in found.sessions]))
    ranked = np.argsort(-np.abs(weights), kind="stable").tolist()
    shown = sorted(ranked[:MAP_SESSIONS])
    raw = {n: _action_weights(found.sessions[n], found) for n in shown}
    largest = max(np.abs(row).max() for row in raw.values()) or 1
    # Attention sums to one in each session, so rows are scaled apart. Effects are comparable across sessions.
    rows = {n: _window(found.sessions[n].actions, _scaled(row) if attends else row / largest) for n, row in raw.items()}

    names = [f"#{n + 1}, {spelled(found.sessions[n].started_at)}" for n in shown]
    figure = figures.heat_map(names, weights[shown].tolist(), list(rows.values()), signed=not attends)
    meaning = (
        "The stronger the colour, the more attention the network paid."
        if attends
        else "Blue raises the score and orange lowers it. The champion has no network, and so no attention."
    )
    which = f" Shown are the {len(shown)} of {len(weights):,} sessions that matter most." * (len(shown) < len(weights))
    cut = f" Of a long session, the {MAP_ACTIONS} actions around its peak." * any(
        len(r) > MAP_ACTIONS for r in raw.values()
    )
    caption = f"A row is a session: on the left as a whole, then action by action. {meaning}{which}{cut}"
    yield Chart(f"{'Attention' if attends else 'Effect'} over sessions and actions", caption, figure, "full")

    strongest = max(abs(session.effect) for session in found.sessions) or 1
    cells = [
        [
            names[shown.index(n)],
            [Chip(*cell) for cell in rows[n]],
            Meter(_signed(found.sessions[n].effect), found.sessions[n].effect / strongest),
        ]
        for n in ranked[:LISTED_SESSIONS]
    ]
    caption = "Shaded as above. A session's effect is the score, less the score without it."
    yield Grid("The sessions that matter most", caption, ["Session", "Actions", "Effect"], cells, "full")


def _action_weights(session: "SessionEffect", found: "Explanation") -> np.ndarray:
    if session.action_attention is not None:
        return np.array(session.action_attention)
    weights = np.zeros(len(session.actions))
    for sequence in found.sequences:
        length = len(sequence.actions)
        for start, action in enumerate(session.actions):
            if action == sequence.actions[0] and session.actions[start : start + length] == sequence.actions:
                weights[start : start + length] += sequence.effect / sequence.count / length
    return weights


def _scaled(weights: np.ndarray) -> np.ndarray:
    return weights / (np.abs(weights).max() or 1)


def _window(actions: list[str], weights: np.ndarray) -> list[tuple[str, float]]:
    start = max(0, min(int(np.abs(weights).argmax()) - MAP_ACTIONS // 2, len(actions) - MAP_ACTIONS))
    return list(zip(actions[start : start + MAP_ACTIONS], weights[start : start + MAP_ACTIONS].tolist(), strict=True))


def _signed(effect: float) -> str:
    return "+" * (effect > 0) + spelled(round(effect, 3) + 0.0)


def _sequences(found: "Explanation") -> Block:
    top = [sequence for sequence in found.sequences[:LISTED_SEQUENCES] if sequence.effect]
    rows = [[chips(s.actions), s.count, Meter(_signed(s.effect), s.effect / abs(top[0].effect))] for s in top]
    caption = "The score, less the score with the sequence masked wherever it comes."
    return Grid("Sequences that move the score", caption, ["Sequence", "Times", "Effect"], rows)


def _history(database: Database, task: str, user: str) -> Iterator[Block]:
    sql = "SELECT month, score, percentile FROM score_history WHERE task = $task AND user_id = $user ORDER BY month"
    history = database.table(sql, task=task, user=user).to_pydict()
    months = history["month"]
    if any(rank is not None for rank in history["percentile"]):
        # The percentile, since a score's scale may change with the champion.
        axis = {"title": {"text": "Percentile"}, "range": [-3, 103]}
        figure = figures.lines({"": (months, history["percentile"])}, figures.day_axis(months, "%b %Y"), axis)
        figure["data"][0]["hovertext"] = [f"Score {spelled(score)}" for score in history["score"]]
        more = " `prowess backfill` scores earlier months." * (len(months) == 1)
        yield Chart("History", f"As of each month's end.{more}", figure)
