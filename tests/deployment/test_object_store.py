"""The demo's logs and its lake on S3, as moto's server on loopback imitates it."""

import io
import os
import sys

import boto3
import pyarrow.parquet as pq
import pytest

from pipeline.demo.files import write_logs
from tests.deployment.servers import HOST, PASSWORD, Server, free_port
from tests.example import SOURCES, prowess


@pytest.fixture
def s3(tmp_path, monkeypatch):
    port = free_port()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with Server([sys.executable, "-m", "moto.server", "-H", HOST, "-p", port], tmp_path / "moto.log", port) as server:
        server.ready()
        client = boto3.client("s3", endpoint_url=settings["AWS_ENDPOINT_URL"])
        client.create_bucket(Bucket="team")
        yield client


def test_the_demo_runs_with_logs_lake_and_export_on_s3(s3, make_project, tmp_path):
    write_logs(logs := tmp_path / "logs", users=200)
    for path in filter(lambda path: path.is_file(), logs.rglob("*")):
        s3.upload_file(str(path), "team", str(path.relative_to(tmp_path)))
    places = '[lake]\nuri = "s3://team/lake"\n[export]\nuri = "s3://team/out"\n[skills]\neffort = 0.05\n'
    root = make_project(SOURCES.format(logs="s3://team/logs") + places).root

    def exported_users():
        return pq.read_table(io.BytesIO(s3.get_object(Bucket="team", Key="out/scores.parquet")["Body"].read())).num_rows

    assert PASSWORD not in prowess("run", "--project", root)
    assert exported_users() == 200
    assert (root / "reports/report.html").exists()
    assert not (root / "lake").exists()
    assert "Nothing to do" in prowess("run", "--project", root)
    prowess("forget", "user0001", "--yes", "--project", root)
    assert exported_users() == 199
