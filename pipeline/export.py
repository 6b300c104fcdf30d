"""The export stage: chosen tables as single files, for a warehouse or a CRM to load."""

from pipeline import storage
from pipeline.project import Project
from pipeline.query.database import Database
from pipeline.query.output import WRITERS
from pipeline.stages import Outcome


def export(project: Project) -> Outcome:
    """Each file is written under a hidden name and then moved, so that a loader never meets half of one."""
    settings = project.config.export
    assert settings is not None
    place = storage.folder(uri := storage.resolved(settings.uri, project.root))
    storage.make_folder(place, "")
    with Database(project) as database:
        for table in settings.tables:
            name = f"{table}.{settings.format}"
            with place.open_output_stream(f".{name}.tmp") as sink:
                WRITERS[settings.format](database.stream(f'from "{table}"'), sink)
            place.move(f".{name}.tmp", name)
    return Outcome({"tables": len(settings.tables)}, [f"Written to {uri}."])
