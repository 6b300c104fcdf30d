import pickle

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from pipeline.reading.files import NoFilesError, list_files
from pipeline.reading.settings import UsageSource
from tests.pipeline.reading.forms import EVENTS, pick, read

DATA = ["logs/2024/01/a.csv", "logs/2024/02/b.json.gz", "logs/_day=1/part-0", "logs/c[1].csv"]
OTHER = ["_SUCCESS", ".part-0.crc", "_temporary/0/part-1", "d.csv.tmp", "README.txt", "~$book.xlsx", "e._COPYING_"]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project [old]"
    for name in DATA + [f"logs/{name}" for name in OTHER]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")
    return root


def names(root, path):
    return [file.name for file in list_files(UsageSource(path=path), root)]


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("logs", DATA),
        ("./logs/", DATA),
        ("logs/*.csv", DATA[3:]),
        ("logs/**/*.csv", [DATA[0], DATA[3]]),
        ("logs/2024/0[12]", DATA[:2]),
        ("logs/20??", DATA[:2]),
        ("logs/c[1].csv", DATA[3:]),
    ],
)
def test_a_path_is_a_file_a_folder_or_a_glob(root, path, found):
    assert names(root, path) == found


def test_names_are_relative_only_inside_the_project(root):
    assert names(root, str(root / DATA[0])) == names(root, f"file://{root / DATA[0]}") == DATA[:1]
    assert names(root / "inner", f"../{DATA[0]}") == [str(root / DATA[0])]


def test_a_file_survives_pickling(root):
    (file,) = list_files(UsageSource(path="logs/_day=1"), root)
    assert pickle.loads(pickle.dumps(file)) == file
    assert (file.size, file.partitions) == (1, (("_day", "1"),))


@pytest.mark.parametrize("path", ["nothing", "logs/*.parquet", "nothing/*.csv"])
def test_no_files_is_an_error(root, path):
    with pytest.raises(NoFilesError, match="No usage files at"):
        names(root, path)


def test_a_project_among_the_logs_is_not_read(root):
    for name in ("prowess.toml", "lake/x.parquet"):
        (root / "logs/2024/p" / name).parent.mkdir(exist_ok=True)
        (root / "logs/2024/p" / name).write_text("x")
    assert names(root, "logs") == DATA


def test_a_delta_table_is_read_through_its_log(tmp_path):
    write_deltalake(tmp_path / "table", pa.Table.from_pylist(EVENTS), partition_by=["action"])
    DeltaTable(tmp_path / "table").delete("user_id = '007'")
    kept = [event for event in EVENTS if event["user_id"] != "007"]
    for path in ("table", ".", "table/**/*.parquet"):
        rows, _ = read(tmp_path, path=path)
        assert sorted(pick(rows, "timestamp", "action")) == pick(kept, "timestamp", "action")
