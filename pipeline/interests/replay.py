"""The replay stage: activity through RAMA, into segment models and running concept maps."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.console import counted
from pipeline.fingerprint import fingerprint
from pipeline.interests import activity, changes
from pipeline.interests.fitting import fitted_modeler, modeler_errors, rama_of
from pipeline.interests.relevance import relevance_in_use
from pipeline.interests.settings import InterestSettings
from pipeline.interests.tables import CONCEPT_MAPS, REPLAYED_DAYS, SEGMENT_MODELS
from pipeline.lake.exchange import Exchange, Parcel, bucket_of, by_key, exchange, split
from pipeline.lake.table import DataFile, Snapshot
from pipeline.logs.tables import ACTIVITY_LOG
from pipeline.project import Project
from pipeline.stages import Outcome
from training.columns import encoded
from training.interests.concept_maps import ConceptMaps, strongest
from training.interests.events import Events, runs
from training.interests.modeler import Modeler
from training.interests.segments import Segments

WRITES = (SEGMENT_MODELS, CONCEPT_MAPS, REPLAYED_DAYS)
MAP_FEATURES = 200
RECIPE = {"rating_scale", "segment_minutes", "aging", "reinforcement", "new_features"}
# Raised whenever the code would give the same events other models, which replays everyone.
METHOD = 1


@dataclass(frozen=True)
class Replayed:
    """What the task of one bucket reports."""

    files: list[DataFile]
    counts: Counter[str]
    unknown_types: Counter[str]


@dataclass(frozen=True)
class Job:
    """What the tasks of one replay know."""

    scratch: Exchange
    settings: InterestSettings
    relevance: dict[str, float]
    modeler: Modeler
    buckets: int
    touched: list[Parcel] | None
    """The users to replay, or None for everyone."""

    def deal(self, files: list[DataFile]) -> list[Parcel]:
        """Send events to their users' buckets."""
        rows = activity.read(self.scratch.lake, files, self.users())
        return self.scratch.send(split(rows, bucket_of(rows["user_id"], self.buckets)))

    def model_texts(self, dealt: dict[int, list[Parcel]], shares: int, share: int) -> list[Parcel]:
        """Model one share of all distinct texts, and send each bucket the object models that it needs."""
        texts = {bucket: encoded(self.scratch.receive(parcels)["text"]).dictionary for bucket, parcels in dealt.items()}
        wanted = {bucket: all_its.filter(bucket_of(all_its, shares) == share) for bucket, all_its in texts.items()}
        distinct = pa.concat_arrays(list(wanted.values())).unique()
        with modeler_errors():
            objects = pa.table([distinct, *self.modeler.model(distinct).to_lists()], ["text", "features", "weights"])
        return self.scratch.send((bucket, objects.take(pc.index_in(its, distinct))) for bucket, its in wanted.items())

    def replay_bucket(self, work: tuple[int, list[Parcel], list[Parcel], list[list[DataFile]]]) -> Replayed:
        """Rewrite one bucket of each table: new rows for the touched users, and the earlier ones of the rest."""
        bucket, dealt, modelled, earlier = work
        lake, settings, rama = self.scratch.lake, self.settings, rama_of(self.settings)
        rows = self.scratch.receive(dealt) if dealt else activity.read(lake, [])
        every = Events.from_rows(rows)
        known = every.has_type(self.relevance)
        events, objects = every.where(known), self._objects(every.texts, modelled)
        feedback = events.feedback(self.relevance, settings.rating_scale)
        segments = Segments.replay(events, objects, feedback, rama, settings.segment_minutes)
        bounds = runs(events.user)
        running = rama.replay(objects, events.text, feedback, bounds)
        user, feature, weight = ConceptMaps(running.features, strongest(running.weights, MAP_FEATURES)).to_rows()
        ids = pa.DictionaryArray.from_arrays(events.user[bounds[user]].astype(np.int32), events.users)
        concept_maps = pa.table({"user_id": ids, "feature": feature, "weight": weight})
        files, touched = [], self.users()
        for table, new, old in zip(
            WRITES, (segments.to_rows(), concept_maps, changes.digests(rows)), earlier, strict=True
        ):
            if touched is not None:
                strings = [field.name for field in new.schema if pa.types.is_dictionary(field.type)]
                kept = lake.read(table, old, new.column_names, encoded=strings)
                new = pa.concat_tables([kept.filter(pc.invert(pc.is_in(kept["user_id"], touched))), new])
            files.append(lake.write(table, new, str(bucket)))
        counts = {
            "users": len(every.users),
            "events": len(every),
            "segments": len(segments.start),
            "unknown_events": (~known).sum(),
            "empty_events": (np.r_[np.diff(objects.weights.indptr), 0][events.text] == 0).sum(),
            "ratings_off_scale": (np.abs(events.verdicts(settings.rating_scale)) > 1 + 1e-9).sum(),
        }
        unknown = Counter(dict(zip(every.types, np.bincount(every.type[~known]).tolist(), strict=False)))
        return Replayed(files, Counter({name: int(count) for name, count in counts.items()}), +unknown)

    def users(self) -> pa.ChunkedArray | None:
        return None if self.touched is None else self.scratch.receive(self.touched)["user_id"]

    def _objects(self, texts: pa.StringArray, modelled: list[Parcel]) -> ConceptMaps:
        if not modelled:
            with modeler_errors():
                return self.modeler.model(texts)
        objects = self.scratch.receive(modelled)
        objects = objects.take(pc.index_in(texts, objects["text"]))
        return ConceptMaps.from_lists(objects["features"].combine_chunks(), objects["weights"].combine_chunks())


def replay(project: Project) -> Outcome:
    lake, settings = project.lake, project.config.interests
    log, bases = lake.snapshot(ACTIVITY_LOG), [lake.snapshot(table) for table in WRITES]
    (modeler, version), relevance = fitted_modeler(project), relevance_in_use(project)
    # A power of two, so that a growing log is dealt anew only when it has doubled.
    buckets = 2 ** math.ceil(math.log2(max(activity.load_of(log.files), 2)))
    recipe = fingerprint(METHOD, settings.model_dump(include=RECIPE), version, relevance, buckets)
    state = {"recipe": recipe, "days": changes.day_marks(log)}
    # The tables' states differ after a run was killed between their commits.
    everyone = any(base.state != bases[0].state for base in bases) or bases[0].state.get("recipe") != recipe
    with exchange(lake, "replay") as scratch:
        touched = None if everyone else _touched(project, scratch, log, bases[-1])
        job = Job(scratch, settings, relevance, modeler, buckets, touched)
        results = _replay(project, job, log, bases) if touched is None or touched else {}
    for place, base in enumerate(bases):
        replaced = [file for file in base.files if everyone or int(file.partition or 0) in results]
        lake.commit(base, [result.files[place] for result in results.values()], replaced, state)
    return _outcome(list(results.values()), settings)


def _touched(project: Project, scratch: Exchange, log: Snapshot, ledger: Snapshot) -> list[Parcel]:
    now, before = changes.day_marks(log), ledger.state["days"]
    changed = [files for day, files in log.partitions.items() if now[day] != before.get(day)]
    work = [(sorted({str(file.partition) for file in files}), files) for files in activity.batches(changed)]
    if gone := sorted(before.keys() - now.keys()):
        work.append((gone, []))
    sent = project.map(partial(changes.touched_users, scratch, ledger.files), work, "Finding changed users")
    return [parcel for parcels in sent for parcel in parcels if parcel.rows]


def _replay(project: Project, job: Job, log: Snapshot, bases: list[Snapshot]) -> dict[int, Replayed]:
    dealt = by_key(project.map(job.deal, activity.batches([file] for file in log.files), "Reading activity"))
    modelled: dict[int, list[Parcel]] = {}
    if job.modeler.is_pretrained and dealt:
        shares = range(project.cores)
        modelled = by_key(project.map(partial(job.model_texts, dealt, len(shares)), shares, "Modelling texts"))
    users = job.users()
    # A user whose events are all gone is dealt nothing, and must still leave their bucket.
    buckets = list(dealt) if users is None else np.unique(bucket_of(users, job.buckets)).tolist()
    work = [
        (
            bucket,
            dealt.get(bucket, []),
            modelled.get(bucket, []),
            [base.partitions.get(str(bucket), []) for base in bases],
        )
        for bucket in buckets
    ]
    return dict(zip(buckets, project.map(job.replay_bucket, work, "Replaying"), strict=True))


def _outcome(results: list[Replayed], settings: InterestSettings) -> Outcome:
    counts = sum((result.counts for result in results), Counter[str]())
    outcome = Outcome({"users": 0, **counts})
    if unknown := sum((result.unknown_types for result in results), Counter[str]()):
        listed = ", ".join(f"{name[:40]!r} ({count:,})" for name, count in unknown.most_common(10))
        advice = f"Give each a value from -1 to 1 under [interests.relevance] to use it: {listed}."
        (outcome.notes if counts["segments"] else outcome.problems).append(
            f"Unknown event types were skipped. {advice}"
        )
    if counts["ratings_off_scale"]:
        worst, best = settings.rating_scale
        outcome.notes.append(
            f"{counted(counts['ratings_off_scale'], 'rating')} fell outside {worst:g} to {best:g} and counted as the "
            "nearer end. Is interests.rating_scale right?"
        )
    return outcome
