import pyarrow as pa
import pytest

from training.interests.grading import grade, tally
from training.interests.relevance import learn


def vigs(*rows):
    return pa.table(list(map(list, zip(*rows, strict=True))), ["user_id", "member_id", "in_group"])


def test_grades_worked_by_hand():
    truth = pa.table({"user_id": [*"abcd"], "group": [*"xxxy"]})
    found = vigs(
        *[("a", "unknown", True), ("a", "b", True), ("a", "d", True), ("a", "c", False)],
        *[("b", "a", True), ("b", "c", False)],
        ("d", "a", True),
    )
    # a names one of two rightly, b names one of its two, and c names nobody.
    expected = {
        "precision": 1.5 / 3,
        "recall": 1 / 3,
        "f": (1 / 2 + 2 / 3) / 3,
        "r_precision": 1.5 / 3,
        "lone_grouped": 1,
    }
    assert grade(tally(found, truth), truth) == pytest.approx(expected)


def test_relevance_is_graded_on_groups_that_it_did_not_learn_from():
    truth = pa.table({"user_id": [*"aeiobBcC"], "group": [*"aaaabbcc"]})

    def find(relevance):
        """Only group a gains from dropping Focus, so no other group can teach it that."""
        return vigs(*((user, "b" if relevance["focus"] else other, True) for user, other in ("ae", "ea", "io", "oi")))

    learned = learn({"focus": 0.3}, truth, find)
    assert learned.relevance == {"focus": 0} and learned.learned_grade == learned.configured_grade == 0
