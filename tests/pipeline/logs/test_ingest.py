import gzip
import shutil

import pytest

from pipeline.errors import UserError
from pipeline.logs import ingest
from pipeline.logs.counts import row_counts
from pipeline.logs.kinds import ACTIVITY, USAGE
from pipeline.logs.tables import REJECTS, USAGE_LOG
from tests.pipeline.logs.plain import SOURCE, Event, deliver, load, stored_actions


@pytest.fixture
def project(make_project, in_process):
    return make_project(SOURCE)


def at_once(actions, user="ann"):
    return [Event(user, 0, action) for action in actions]


def four_counts(outcome):
    return [outcome.counts[name] for name in ("read", "kept", "duplicates", "rejected")]


def test_every_event_knows_its_file_and_row(project):
    deliver(project.root, "2026/a.csv", at_once("xy"))
    load(project)
    rows = project.lake.read(USAGE_LOG, columns=["file", "row", "action"]).to_pylist()
    assert rows == [{"file": "raw/2026/a.csv", "row": row, "action": action} for row, action in enumerate("xy")]


def test_known_bytes_count_once_under_any_name_and_are_not_read_again(project):
    first = deliver(project.root, "a.csv", at_once("xx"))
    load(project)
    before = project.lake.snapshot(USAGE_LOG).files
    shutil.copy(first, first.with_name("b.csv"))
    assert four_counts(load(project)) == [2, 0, 2, 0]
    assert project.lake.snapshot(USAGE_LOG).files == before
    assert row_counts(project.lake, USAGE) == {"read": 4, "kept": 2, "duplicates": 2, "rejected": 0}


def test_an_id_is_a_repeat_only_with_the_same_user_time_and_action(project):
    event = Event("ann", 0, "x", id="1")
    deliver(
        project.root,
        "a.csv",
        [event, event, event._replace(minute=1), event._replace(action="y"), event._replace(user="bob")],
    )
    assert four_counts(load(project)) == [5, 4, 1, 0]


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [("xxy", "xx", "xxy"), ("x", "xyz", "xyz"), ("xy", "xz", "xyxz"), ("xy", "y", "xyy"), ("xy", "yx", "xyyx")],
)
def test_without_ids_a_unit_is_dropped_only_where_it_starts_another(project, first, second, kept):
    deliver(project.root, "b.csv", [*at_once(second), Event("bob", 5, "b")])
    load(project)
    deliver(project.root, "a.csv", at_once(first))
    load(project)
    assert stored_actions(project) == [list(kept), ["b"]]


def test_ties_sort_by_sequence_then_by_the_first_copy(project):
    deliver(project.root, "a.csv", [Event("ann", 0, "third", id="3")])
    deliver(project.root, "b.csv", [Event("ann", 0, "last", id="4"), Event("ann", 0, "third", id="3")])
    deliver(project.root, "c.csv", [Event("ann", 0, "second", sequence=10), Event("ann", 0, "first", sequence=9)])
    load(project)
    assert stored_actions(project) == [["first", "second", "third", "last"]]


def test_a_half_written_last_line_heals(project):
    (project.root / "raw").mkdir()
    path, text = (
        project.root / "raw/a.csv",
        "user_id,timestamp,action\nann,2026-01-01 10:00:00,open\nann,2026-01-01 10:01:00,save\n",
    )
    for length, actions, rejects in ((-22, ["open"], 1), (-3, ["open", "sa"], 0), (None, ["open", "save"], 0)):
        path.write_text(text[:length])
        load(project)
        assert stored_actions(project) == [actions]
        assert project.lake.snapshot(REJECTS).rows == rejects


def test_overwriting_adds_and_deleting_takes_nothing_away(project):
    deliver(project.root, "today.csv", [Event("ann", 0, "x")])
    load(project)
    path = deliver(project.root, "today.csv", [Event("ann", 1, "y")])
    load(project)
    path.unlink()
    load(project)
    assert stored_actions(project) == [["x", "y"]]


def test_a_source_that_never_had_files_is_an_error(project):
    with pytest.raises(UserError, match="raw"):
        load(project)


def test_a_new_mapping_keeps_the_rows_of_deleted_files_and_says_so(project, make_project):
    gone = deliver(project.root, "a.csv", [Event("ann", 0, "x")])
    deliver(project.root, "b.csv", [Event("ann", 1, "y")])
    load(project)
    gone.unlink()
    outcome = load(make_project(f'{SOURCE}action = "upper(action)"', project.root))
    assert stored_actions(project) == [["x", "Y"]]
    assert "1 file could not be read again" in outcome.notes[0]
    assert "raw/a.csv" in outcome.notes[0]


def test_a_new_mapping_does_not_double_what_earlier_exports_also_held(project, make_project):
    events = [Event("ann", minute, action) for minute, action in enumerate("wxyz")]
    for held in (events[:2], events[1:3], events[1:]):
        plain = deliver(project.root, "a.csv", held)
        plain.with_suffix(".csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()
        load(project)
    load(make_project(f'{SOURCE}timezone = "America/Denver"', project.root))
    assert stored_actions(project) == [["w"], ["x", "y", "z"]]


def test_a_log_that_grows_only_by_rejects_has_not_grown(project):
    deliver(project.root, "a.csv", rows := [Event("ann", 0, "x")])
    load(project)
    grew_at = project.lake.snapshot(USAGE_LOG).state["grew_at"]
    deliver(project.root, "a.csv", [*rows, Event(None, 1, "y")])
    load(project)
    assert project.lake.snapshot(USAGE_LOG).state["grew_at"] == grew_at


def test_a_night_rewrites_only_the_days_that_it_touches(project):
    deliver(project.root, "a.csv", [Event("ann", 1440 * day, "x") for day in range(5)])
    load(project)
    before = set(project.lake.snapshot(USAGE_LOG).files)
    deliver(project.root, "b.csv", [Event("ann", 1441, "y")])
    assert load(project).counts["files"] == 1
    assert [file.partition for file in before - set(project.lake.snapshot(USAGE_LOG).files)] == ["2026-01-31"]


def test_rejects_are_kept_with_their_reason_in_few_files(project):
    for night in range(3):
        deliver(project.root, f"{night}.csv", [Event("ann", night, "x"), Event(None, night, "y")])
        assert four_counts(load(project)) == [2, 1, 0, 1]
    rejects = project.lake.read(REJECTS).to_pylist()
    assert [reject["file"] for reject in rejects] == ["raw/0.csv", "raw/1.csv", "raw/2.csv"]
    assert all("user" in reject["reason"] for reject in rejects)
    assert len(project.lake.snapshot(REJECTS).files) == 1


def test_bad_files_are_set_aside_whole_and_tried_again(project):
    deliver(project.root, "good.csv", [Event("ann", 0, "x")])
    deliver(project.root, "junk.csv", [Event("bob" if row < 40 else None, row, "y") for row in range(100)])
    plain = deliver(project.root, "cut.csv", [Event("cat", row / 7, "z") for row in range(5000)])
    archive, whole = plain.with_suffix(".csv.gz"), gzip.compress(plain.read_bytes())
    plain.unlink()
    archive.write_bytes(whole[:-500])
    for _ in range(2):
        problems = " ".join(load(project).problems)
        assert "raw/cut.csv.gz" in problems
        assert "60 of its 100 rows" in problems
        assert stored_actions(project) == [["x"]]
        assert project.lake.snapshot(REJECTS).rows == 0
    archive.write_bytes(whole)
    assert load(project).counts["kept"] == 5000


def test_a_first_load_commits_in_batches_and_resumes(project, monkeypatch):
    monkeypatch.setattr(ingest, "BATCH_BYTES_PER_CORE", 1)
    for number in range(2):
        deliver(project.root, f"{number}.csv", [Event("ann", number, "x")])
    (project.root / "raw/2.csv").write_text("nothing,useful\n1,2\n")
    with pytest.raises(UserError, match=r"2\.csv"):
        load(project)
    assert project.lake.snapshot(USAGE_LOG).rows == 2
    deliver(project.root, "2.csv", [Event("ann", 2, "x")])
    assert load(project).counts["files"] == 1


def test_activity_is_loaded_by_the_same_rules(make_project, in_process):
    project = make_project('[[activity]]\npath = "*.csv"')
    header, first = "user_id,timestamp,event_type,text,rating\n", "ann,2026-01-01 10:00:00,Assess,harbour,4\n"
    (project.root / "a.csv").write_text(header + first)
    (project.root / "b.csv").write_text(header + first + first.replace("harbour", "cargo"))
    assert four_counts(ingest.ingest(project, ACTIVITY)) == [3, 2, 1, 0]
