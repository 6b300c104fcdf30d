"""From events to sessions. The nightly run and a served model both call this, so they cut sessions alike."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from training.columns import changes, codes, encoded, group_codes, is_sorted, micros

# (events, seconds) that no person manages: ten a second for a minute, or one a second for twelve hours.
INHUMAN_RATES = ((600, 60), (43_200, 43_200))
# Fewer distinct times than this in such a stretch means that events were stamped in batches, which says nothing.
VARIED_TIMES = 10


@dataclass(frozen=True)
class Rules:
    """The session and noise rules, as plain values. In patterns, `*` stands for any text."""

    gap_minutes: float = 30
    launch: Sequence[str] = ()
    close: Sequence[str] = ()
    drop_actions: Sequence[str] = ()
    keep_actions: Sequence[str] = ()
    rename_actions: Mapping[str, str] = field(default_factory=dict)

    @property
    def by_actions(self) -> bool:
        """Whether launch and close actions, rather than pauses, cut the events that have no session id."""
        return bool(self.launch or self.close)

    @property
    def gap(self) -> int:
        """In microseconds."""
        return round(self.gap_minutes * 60e6)


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    expression = re.compile("|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in patterns) or "(?!)", re.S)
    return lambda name: expression.fullmatch(name) is not None


def matches(names: pa.Array | pa.ChunkedArray, patterns: Sequence[str]) -> NDArray[np.bool_]:
    if not patterns:
        return np.zeros(len(names), bool)
    names = encoded(names)
    return np.array([*map(matcher(patterns), names.dictionary.to_pylist()), False])[codes(names)]


def denoise(events: pa.Table, rules: Rules) -> pa.Table:
    """Rename actions, then drop the noise. Launch and close actions are never noise."""
    actions = encoded(events["action"])
    if rules.rename_actions:
        # The longest pattern is the most specific, and a stored mapping need not keep its order.
        patterns = sorted(rules.rename_actions, key=lambda pattern: (-len(pattern), pattern))
        renames = [(matcher([pattern]), rules.rename_actions[pattern]) for pattern in patterns]
        names = [next((new for fits, new in renames if fits(old)), old) for old in actions.dictionary.to_pylist()]
        actions = encoded(pa.array(names, pa.string())).take(actions.indices)
    events = events.set_column(events.column_names.index("action"), "action", actions)
    noise = matches(actions, rules.drop_actions) & ~matches(actions, [*rules.keep_actions, *rules.launch, *rules.close])
    return events.filter(~noise) if noise.any() else events


def cut_sessions(events: pa.Table, rules: Rules) -> pa.Table:
    """Sessions, each user's together and by start, from events whose ties in time are in their true order.

    In: user_id, timestamp, action, and optionally session_id and anonymous.
    Out: user_id, session_id, started_at, ended_at, actions, times, anonymous, automated, logged_id.
    """
    count, given = len(events), events.column_names
    users, actions, times = encoded(events["user_id"]), encoded(events["action"]), micros(events["timestamp"])
    ids = encoded(events["session_id"] if "session_id" in given else pa.nulls(count, pa.string()))
    anonymous = events["anonymous"].to_numpy() if "anonymous" in given else np.zeros(count, bool)

    threads = 2 * codes(users).astype(np.int64) + anonymous
    if ids.null_count < count:
        threads = group_codes(threads * (len(ids.dictionary) + 1) + codes(ids) + 1)
    order = _group_stably(threads, np.arange(count) if is_sorted(times) else np.argsort(times, kind="stable"))
    times, actions, logged = times[order], actions.take(order), ids.is_valid().to_numpy(zero_copy_only=False)[order]

    if rules.by_actions:
        cut = matches(actions, rules.launch) | np.roll(matches(actions, rules.close), 1)
    else:
        cut = np.diff(times, prepend=0) > rules.gap
    starts = np.flatnonzero(changes(threads[order]) | (cut & ~logged))
    offsets, first = np.r_[starts, count].astype(np.int32), order[starts]

    stamps = pa.array(times, pa.timestamp("us", "UTC"))
    started_at = stamps.take(starts)
    sessions = pa.table(
        {
            "user_id": users.take(first),
            "session_id": pc.coalesce(ids.take(first).cast(pa.string()), _name_by_start(threads[first], times[starts])),
            "started_at": started_at,
            "ended_at": stamps.take(offsets[1:] - 1),
            "actions": pa.ListArray.from_arrays(offsets, actions),
            "times": pa.ListArray.from_arrays(offsets, stamps),
            "anonymous": anonymous[first],
            "automated": _automated(times, offsets, np.array(INHUMAN_RATES)),
            "logged_id": logged[starts],
        }
    )
    if not logged.any() and not anonymous.any():
        return sessions
    return sessions.take(np.lexsort((first, times[starts], codes(users)[first])))


def events_of(sessions: pa.Table) -> pa.Table:
    """The events that `cut_sessions` would cut into these sessions."""
    owner = np.repeat(np.arange(len(sessions)), pc.list_value_length(sessions["times"]).to_numpy())
    ids = pc.if_else(sessions["logged_id"], sessions["session_id"].cast(pa.string()), None)
    return pa.table(
        {
            "user_id": encoded(sessions["user_id"]).take(owner),
            "session_id": encoded(ids).take(owner),
            "timestamp": pc.list_flatten(sessions["times"]),
            "action": encoded(pc.list_flatten(sessions["actions"])),
            "anonymous": sessions["anonymous"].take(owner),
        }
    )


def _name_by_start(threads: NDArray[np.int64], starts: NDArray[np.int64]) -> pa.Array:
    """A session with no id in the log is named by its start. Coarse clocks let several start together: number them."""
    names = pa.array(starts, pa.timestamp("us")).cast(pa.string())
    index = np.arange(len(starts))
    repeat = index - np.maximum.accumulate(np.where(changes(threads) | changes(starts), index, 0))
    if not repeat.any():
        return names
    return pc.if_else(
        repeat > 0, pc.binary_join_element_wise(names, pa.array(repeat + 1).cast(pa.string()), " #"), names
    )


@numba.njit(cache=True, nogil=True)
def _group_stably(groups: NDArray[np.int64], order: NDArray[np.int64]) -> NDArray[np.int64]:
    """`order`, rearranged by group with a counting sort."""
    grouped = np.empty_like(order)
    if len(groups):
        counts = np.bincount(groups)
        places = np.cumsum(counts) - counts
        for event in order:
            grouped[places[groups[event]]] = event
            places[groups[event]] += 1
    return grouped


@numba.njit(cache=True, nogil=True)
def _automated(times: NDArray[np.int64], offsets: NDArray[np.int32], rates: NDArray[np.int64]) -> NDArray[np.bool_]:
    automated = np.zeros(len(offsets) - 1, np.bool_)
    for session in range(len(automated)):
        own = times[offsets[session] : offsets[session + 1]]
        for rate in range(len(rates)):
            events, span = rates[rate, 0], rates[rate, 1] * 1_000_000
            if len(own) < events:
                continue
            ticks = np.cumsum(own[1:] != own[:-1])
            for first in range(len(own) - events + 1):
                last = first + events - 1
                if own[last] - own[first] <= span and ticks[last - 1] - ticks[first] >= VARIED_TIMES:
                    automated[session] = True
                    break
    return automated
