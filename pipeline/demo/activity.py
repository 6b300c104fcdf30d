"""A simulated team of analysts: six cases, and two people who each work alone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

CASES = {
    "port smuggling": "container manifest customs freighter harbour seal tobacco broker warehouse tariff crane berth",
    "grid outage": "substation transformer blackout voltage relay turbine frequency operator cascade feeder breaker",
    "ransomware": "encryption phishing payload wallet extortion backup malware credentials botnet exploit patch server",
    "crop failure": "drought harvest wheat irrigation rainfall fertiliser locust grain silo yield reservoir seed",
    "fake medicines": "pharmacy counterfeit batch tablet recall dosage packaging vaccine clinic wholesaler label vial",
    "bridge collapse": "girder corrosion inspection concrete cable contractor fatigue weld span pier bearing deck",
}
LONE_CASES = {
    "art forgery": "canvas pigment auction gallery signature varnish collector portrait restorer frame easel catalogue",
    "match fixing": "referee wager odds bookmaker penalty striker league goalkeeper stadium fixture tournament coach",
}
OFFICE = (
    "report source official statement evidence timeline summary witness region budget meeting update review contact "
    "supplier payment records agency incident analysis"
)
ANALYSTS_PER_CASE = 6
DOCUMENTS_PER_CASE = 15
FIRST_DAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
DAYS = 4


def simulate(seed: int) -> tuple[pa.Table, pa.Table]:
    """Raw activity events, and each analyst's true group."""
    rng = np.random.default_rng(seed)
    words = {case: listed.split() for case, listed in (CASES | LONE_CASES).items()}
    library = {case: [_document(rng, words[case]) for _ in range(DOCUMENTS_PER_CASE)] for case in words}
    cases = rng.permutation([*CASES] * ANALYSTS_PER_CASE + [*LONE_CASES]).tolist()
    analysts = [f"analyst-{number:02}" for number in range(1, len(cases) + 1)]
    events = []
    for analyst, case in zip(analysts, cases, strict=True):
        for day in range(DAYS):
            time = FIRST_DAY + timedelta(days=day, minutes=int(rng.integers(300)))
            for event in _sitting(rng, case, words[case], library):
                time += timedelta(seconds=int(rng.integers(10, 150)))
                events.append(
                    {"user_id": analyst, "timestamp": time, "text": None, "rating": None, "object_id": None} | event
                )
    columns = ["user_id", "timestamp", "event_type", "text", "rating", "object_id"]
    activity = (
        pa.Table.from_pylist(events).select(columns).sort_by([("timestamp", "ascending"), ("user_id", "ascending")])
    )
    return activity, pa.table({"user_id": analysts, "group": cases})


def _document(rng: np.random.Generator, words: list[str]) -> str:
    return " ".join(rng.permutation([*rng.choice(words, 12), *rng.choice(OFFICE.split(), 8)]))


def _sitting(
    rng: np.random.Generator, case: str, words: list[str], library: dict[str, list[str]]
) -> Iterator[dict[str, Any]]:
    """Searches, each with a few results read. A result from another case is rated low and thrown away."""
    yield {"event_type": "StartApplication"}
    for _ in range(rng.integers(3, 7)):
        yield {"event_type": "Search", "text": " ".join(rng.choice(words, 2, replace=False))}
        for _ in range(rng.integers(1, 4)):
            shelf = str(rng.choice([*CASES])) if rng.random() < 0.1 else case
            number = int(rng.integers(DOCUMENTS_PER_CASE))
            text, document = library[shelf][number], {"object_id": f"{shelf.replace(' ', '-')}-{number}"}
            yield {"event_type": "Access", "text": f"<p>{text}</p>", **document}
            if shelf != case:
                yield {"event_type": "Assess", "rating": 1, **document}
                yield {"event_type": "Discard", **document}
            elif rng.random() < 0.5:
                yield {"event_type": "Focus", "text": str(rng.choice(text.split()))}
                yield {"event_type": "Assess", "rating": int(rng.integers(4, 6)), **document}
                yield {"event_type": "Retain", "text": " ".join(text.split()[:5]), **document}
    yield {"event_type": "Create", "text": " ".join(["hypothesis", *rng.choice(words, 3, replace=False)])}
