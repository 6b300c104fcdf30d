import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from training.interests.concept_maps import from_lists, strongest, to_lists


@given(st.lists(st.lists(st.sampled_from([0.0, 0.25, 0.5, 3.0]), max_size=8), max_size=4), st.integers(1, 5))
def test_strongest_is_a_stable_sort_of_each_row(rows, count):
    columns = pa.array([range(len(row)) for row in rows], pa.list_(pa.int32()))
    kept, _ = to_lists(strongest(from_lists(columns, pa.array(rows, pa.list_(pa.float32())), 8), count))
    assert kept.to_pylist() == [sorted(range(len(row)), key=lambda at: -row[at])[:count] for row in rows]
