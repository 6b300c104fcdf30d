"""One user's page."""

import hashlib
import re
from pathlib import Path

from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.query.database import Database
from pipeline.report.blocks import Section
from pipeline.report.pages import write_page
from pipeline.report.user_interests import user_interests
from pipeline.report.user_skills import user_skills

NEAR_MATCHES = """
WITH known AS (SELECT user_id FROM sessions UNION SELECT user_id FROM replayed_days),
scored AS (
    SELECT user_id, contains(lower(user_id), lower($user)) AS holds,
        jaro_winkler_similarity(lower(user_id), lower($user)) AS likeness
    FROM known
)
SELECT user_id FROM scored WHERE holds OR likeness > 0.8
ORDER BY user_id = $user DESC, holds DESC, likeness DESC, user_id LIMIT 5
"""


def write_user_page(project: Project, user: str) -> tuple[Path, list[Section]]:
    with Database(project) as database:
        scores = database.rows("FROM scores WHERE user_id = $user ORDER BY task", user=user)
        sections = [user_skills(project, database, score) for score in scores]
        if project.config.activity and (interests := user_interests(project.lake, database, user)):
            sections.append(interests)
        if not sections:
            raise UserError(_why_not(database, user))
    return write_page(project.reports / "users" / _file_name(user), user, "prowess user page", sections), sections


def _why_not(database: Database, user: str) -> str:
    near = database.table(NEAR_MATCHES, user=user[:500])["user_id"].to_pylist()
    if user in near:
        return (
            f"The user {user!r} has no score or interests yet. Both come from `prowess run`, and a score needs labels."
        )
    advice = f"Did you mean {', '.join(map(repr, near))}?" if near else "`prowess run` loads new logs."
    return f"There is no user {user!r}. {advice}"


def _file_name(user: str) -> str:
    """An id may hold anything, and two may differ only in case."""
    readable = re.sub(r"[^A-Za-z0-9]+", "_", user).strip("_")[:40] or "user"
    return f"{readable}-{hashlib.sha256(user.encode()).hexdigest()[:8]}.html"
