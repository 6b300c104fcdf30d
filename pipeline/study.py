"""Both papers' experiments, as independent trials that one process or many can work through."""

from importlib import import_module
from types import ModuleType

from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.stages import select

# Each subject's study: the source that it needs, and the stages that it starts from.
SUBJECTS = {"skills": ("labels", ["features"]), "interests": ("groups", ["ingest_activity", "ingest_groups"])}


def prepare(project: Project) -> list[str]:
    """Bring the study's inputs up to date, and name the trials not yet done for them."""
    subjects = _subjects(project)
    run_stages(project, select(project.config, [stage for name in subjects for stage in SUBJECTS[name][1]]), quiet=True)
    return [f"{name}/{trial}" for name, module in subjects.items() for trial in module.trials(project)]


def run_trial(project: Project, name: str) -> None:
    subject, _, trial = name.partition("/")
    if subject not in (subjects := _subjects(project)):
        raise UserError(f"There is no trial {name!r}. `prowess study --plan FILE` lists them.")
    subjects[subject].run_trial(project, trial)


def finish(project: Project) -> None:
    for module in _subjects(project).values():
        module.finish(project)
    run_stages(project, select(project.config, ["report"], alone=True), quiet=True)


def _subjects(project: Project) -> dict[str, ModuleType]:
    names = [name for name, (source, _) in SUBJECTS.items() if getattr(project.config, source)]
    if not names:
        raise UserError("A study grades models, so prowess.toml must name [[labels]] or [groups].")
    return {name: import_module(f"pipeline.{name}.study") for name in names}
