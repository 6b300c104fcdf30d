"""The relevance stage: what each event type is worth, learned from the true groups."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.interests import activity
from pipeline.interests.fitting import find_groups, fitted_modeler, modeler_errors
from pipeline.interests.tables import RELEVANCE
from pipeline.logs.tables import GROUPS
from pipeline.project import Project
from pipeline.stages import Outcome
from training.interests.events import Events
from training.interests.relevance import learn


def relevance(project: Project) -> Outcome:
    lake, settings = project.lake, project.config.interests
    learned = None
    if len(truth := activity.sample_groups(lake.read(GROUPS))):
        events = Events.from_rows(activity.sample(project, truth["user_id"]))
        start = {name: value for name, value in settings.relevance.items() if name in events.types}
        events = events.where(events.has_type(start))
        with modeler_errors():
            objects = fitted_modeler(project)[0].model(events.texts)

        def find(values: dict[str, float]) -> pa.Table:
            return find_groups(events, objects, settings.model_copy(update={"relevance": values}))

        learned = learn(start, truth.filter(pc.is_in(truth["user_id"], events.users)), find)
    if learned is None:
        if lake.snapshot(RELEVANCE).files:
            lake.replace(RELEVANCE, [], state={})
        wanted = settings.use_learned_relevance
        return Outcome(notes=["Learning relevance needs a groups file with two groups of several users."] * wanted)
    rows = {"event_type": list(start), "configured": list(start.values()), "learned": list(learned.relevance.values())}
    better = learned.learned_grade > learned.configured_grade
    lake.replace(RELEVANCE, pa.table(rows, RELEVANCE.schema), state={"better": better})
    outcome = Outcome(
        {"r_precision_configured": learned.configured_grade, "r_precision_learned": learned.learned_grade}
    )
    if better and not settings.use_learned_relevance:
        outcome.notes.append(
            "Learned values do better on held-out groups. interests.use_learned_relevance applies them."
        )
    return outcome


def relevance_in_use(project: Project) -> dict[str, float]:
    settings = project.config.interests
    if not (settings.use_learned_relevance and project.lake.snapshot(RELEVANCE).state.get("better")):
        return settings.relevance
    return settings.relevance | {row["event_type"]: row["learned"] for row in project.lake.read(RELEVANCE).to_pylist()}
