"""However a log is split, repeated, delayed and reordered, the lake ends as one clean load leaves it."""

import random
from itertools import groupby, pairwise

import pytest

from pipeline.logs import loading, sessionize
from pipeline.logs.counts import row_counts
from pipeline.logs.kinds import USAGE
from tests.pipeline.logs.plain import SOURCE, Event, deliver, load, plain_sessions, stored_sessions, tables

RULES = {
    "pauses": ("", {}),
    "launch and close": ('launch = ["open"]\nclose = ["quit"]\n', {"launch": "open", "close": "quit"}),
}
# Around midnights, at and just past the longest pause, and months apart.
MINUTES = [day * 1440 + minute for day in (0, 1, 2, 3, 90) for minute in (-45, -30, -10, 0, 20, 50, 81, 600)]


def random_log(draw, with_ids):
    events = []
    for number in range(draw.randint(30, 90)):
        device = draw.choice(["phone", "kiosk", "tablet", None])
        users = {"phone": ["ann", None, None], "kiosk": ["ann", "bob", None], "tablet": [None]}.get(
            device, ["bob", "007"]
        )
        action, session = draw.choice(["open", "quit", "crop", "save", "ping"]), draw.choice([None] * 4 + ["s1", "s2"])
        events.append(
            Event(draw.choice(users), draw.choice(MINUTES), action, session, f"e{number}" if with_ids else None, device)
        )
    # Repeats within a file are real events where there is no id to say otherwise.
    return sorted(events + ([] if with_ids else draw.sample(events, 5)), key=lambda event: event.minute)


def random_deliveries(draw, events, with_ids):
    """(name, rows) in the order in which they arrive. Names sort as the rows do."""
    units = (
        [[e] for e in events] if with_ids else [list(rows) for _, rows in groupby(events, lambda event: event.minute)]
    )
    cuts = [0, *sorted(draw.sample(range(1, len(units)), 3)), len(units)]
    steps = []
    for part, (start, stop) in enumerate(pairwise(cuts)):
        rows = [event for unit in units[start:stop] for event in unit]
        overlapping = [event for unit in units[start : stop + 3] for event in unit]
        name, half = f"{part}.csv", rows[: draw.randint(1, len(rows))]
        steps += draw.choice(
            [
                [[(name, rows)]],
                [[(name, overlapping)]],
                [[(name, rows)], [(f"{part}-copy.csv", rows)]],
                [[(name, half), (name, rows)]],
                [[(f"{part}-cut-short.csv", half)], [(name, rows)]],
                [[(name, rows), (name, rows[:1])]],
            ]
        )
    while steps:
        chain = draw.choice(steps)
        yield chain.pop(0)
        steps = [chain for chain in steps if chain]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("seed", range(8))
def test_any_delivery_gives_the_tables_of_one_clean_load(make_project, in_process, monkeypatch, seed, rules):
    draw, with_ids = random.Random(f"{seed}{rules}"), seed % 2 == 0
    toml = f'{SOURCE}[sessions]\ndrop_actions = ["ping"]\n{RULES[rules][0]}'
    events = random_log(draw, with_ids)
    clean, messy = make_project(toml), make_project(toml)
    deliver(clean.root, "all.csv", events)
    load(clean)
    assert stored_sessions(clean) == plain_sessions(events, noise=["ping"], **RULES[rules][1])

    if seed >= 6:
        # Days that need several tasks, and loads that need several batches.
        monkeypatch.setattr(loading, "DAY_ROWS", 10)
        monkeypatch.setattr(sessionize, "BATCH_EVENTS_PER_CORE", 5)
    for name, rows in random_deliveries(draw, events, with_ids):
        deliver(messy.root, name, rows)
        counts = load(messy).counts
        assert counts["read"] == counts["kept"] + counts["duplicates"] + counts["rejected"]
    assert tables(messy) == tables(clean)
    assert row_counts(messy.lake, USAGE)["kept"] == len(events)


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(
    "mistake", ['timezone = "Asia/Tokyo"', 'action = "device_id || action"', 'user_id = "upper(user_id)"']
)
def test_a_wrong_mapping_that_is_corrected_leaves_no_trace(make_project, in_process, mistake, rules):
    draw, sessions = random.Random(mistake), f"[sessions]\n{RULES[rules][0]}"
    events = random_log(draw, with_ids=True)
    clean, wrong = make_project(SOURCE + sessions), make_project(f"{SOURCE}{mistake}\n{sessions}")
    deliver(clean.root, "all.csv", events)
    load(clean)
    for name, rows in (("0.csv", events[:20]), ("1.csv", events[10:])):
        deliver(wrong.root, name, rows)
    load(wrong)
    assert tables(wrong) != tables(clean)

    corrected = make_project(SOURCE + sessions, wrong.root)
    load(corrected)
    assert tables(corrected) == tables(clean)
    assert row_counts(corrected.lake, USAGE) == {
        "read": len(events) + 10,
        "kept": len(events),
        "duplicates": 10,
        "rejected": 0,
    }
