"""From settings to the models of `training.interests`, with a modeler that is fitted to the corpus if it must be."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pipeline.errors import UserError
from pipeline.fingerprint import fingerprint
from pipeline.interests import activity
from pipeline.interests.markers import marker_words
from pipeline.interests.settings import InterestSettings
from pipeline.interests.tables import LEXICON
from pipeline.logs.tables import ACTIVITY_LOG
from pipeline.project import Project
from training.interests.comparisons import ByInterests, BySegments
from training.interests.concept_maps import ConceptMaps
from training.interests.events import Events
from training.interests.groups import Grouping
from training.interests.modeler import Modeler, ModelerError
from training.interests.rama import Rama
from training.interests.segments import Segments

# A fitted modeler is kept until the log is this many times larger, since a new one replays everyone.
REFIT_GROWTH = 2


def rama_of(settings: InterestSettings) -> Rama:
    return Rama(settings.aging, settings.reinforcement, settings.new_features)


def grouping_of(settings: InterestSettings) -> Grouping:
    ours = ByInterests(settings.half_life_days, settings.half_life_segments)
    comparison = BySegments() if settings.preset == "paper" else ours
    return Grouping(comparison, settings.group_cut, settings.group_floor, settings.max_members)


def find_groups(events: Events, objects: ConceptMaps, settings: InterestSettings) -> pa.Table:
    """The replay and vigs stages in memory, for experiments on a sample of users."""
    feedback = events.feedback(settings.relevance, settings.rating_scale)
    segments = Segments.replay(events, objects, feedback, rama_of(settings), settings.segment_minutes)
    return grouping_of(settings).find(segments)


def modeler_of(project: Project) -> Modeler:
    settings = project.config.interests
    markers = marker_words(project) if isinstance(settings.markers, str) else settings.markers
    pretrained = settings.pretrained
    if pretrained and (project.root / pretrained).is_dir():
        pretrained = str(project.root / pretrained)
    return Modeler(settings.modeler, pretrained, settings.topics, markers)


def fitted_modeler(project: Project) -> tuple[Modeler, str]:
    """The project's modeler, ready to use, and its version."""
    modeler, lake = modeler_of(project), project.lake
    stored, events = lake.snapshot(LEXICON), lake.snapshot(ACTIVITY_LOG).rows
    settings = project.config.interests.model_dump(include={"modeler", "pretrained", "topics"})
    recipe = fingerprint(settings, modeler.markers)
    if not modeler.needs_fit:
        if stored.files:
            lake.replace(LEXICON, [], state={})
        return modeler, recipe
    outgrown = events >= REFIT_GROWTH * stored.state.get("events", 0)
    if stored.state.get("recipe") != recipe or outgrown or not stored.files:
        with modeler_errors():
            fitted = modeler.fit(Events.from_rows(activity.sample(project)))
        assert fitted.vectors is not None
        rows = pa.table({"word": fitted.words, "vector": pa.array(list(fitted.vectors), pa.list_(pa.float32()))})
        version = fingerprint(recipe, rows.to_pydict())
        lake.replace(LEXICON, rows, state={"recipe": recipe, "events": events, "version": version})
    rows = lake.read(LEXICON)
    vectors = np.stack(rows["vector"].to_numpy())
    return replace(modeler, words=rows["word"].combine_chunks(), vectors=vectors), lake.snapshot(LEXICON).state[
        "version"
    ]


@contextmanager
def modeler_errors() -> Iterator[None]:
    try:
        yield
    except ModelerError as error:
        raise UserError(str(error)) from None
