"""`prowess explain`."""

from pathlib import Path

from pipeline.console import console
from pipeline.project import Project
from pipeline.query.output import printable
from pipeline.report.user import write_user_page


def run(project: Path, user: str) -> None:
    page, sections = write_user_page(Project(project), user)
    for section in sections:
        console.print(section.title, style="bold")
        for note in section.notes:
            console.print(f"  {printable(note.text, 400)}", style="yellow" if note.warning else None)
    console.print(f"Their page: {page}")
