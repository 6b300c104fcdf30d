"""`prowess up` with nothing else running, and the entry point under spark-submit."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pyspark

import pipeline
from pipeline.java import find_java
from tests.deployment.servers import (
    HOST,
    LOOPBACK,
    family,
    free_port,
    kill_tree,
    listening,
    running,
    survivors,
    wait_until,
)
from tests.example import prowess
from tests.pipeline.logs.plain import SOURCE, Event, deliver, stored_actions


def test_up_runs_the_night_on_loopback_alone_and_leaves_no_process_behind(make_project, tmp_path):
    project = make_project(SOURCE)
    deliver(project.root, "a.csv", [Event("ann", 0, "open")])
    ports, output = (free_port(), free_port()), tmp_path / "output"
    arguments = ["up", "--project", project.root, f"--airflow-port={ports[0]}", f"--mlflow-port={ports[1]}"]
    with socket.create_server((HOST, ports[1])):
        assert f"Port {ports[1]} is taken" in prowess(*arguments, fails=True)

    with output.open("w") as sink:
        up = subprocess.Popen([sys.executable, "-m", "pipeline", *arguments], stdout=sink, stderr=sink)
    processes, addresses = set(), set()

    def spark_is_at_work():
        processes.update(now := family(up.pid))
        addresses.update(listening(now))
        return project.lake.read_note("ingest_usage") and running(now, "pyspark.daemon")

    try:
        wait_until(spark_is_at_work, "the first night", 400, pause=0.5)
        for port in ports:
            assert f"http://{HOST}:{port}" in output.read_text()
            urlopen(f"http://{HOST}:{port}").close()
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
    finally:
        kill_tree(up.pid)
    assert {address.port for address in addresses} > set(ports)
    assert {address.ip for address in addresses} <= LOOPBACK
    assert survivors(processes) == []


def test_the_entry_point_runs_under_spark_submit(make_project):
    project = make_project(SOURCE)
    deliver(project.root, "a.csv", [Event("ann", 0, "open")])
    find_java()
    submit = [Path(pyspark.__file__).with_name("bin") / "spark-submit", "--master=local[1]"]
    command = [
        *submit,
        Path(pipeline.__file__).with_name("__main__.py"),
        "run",
        "sessionize",
        "--project",
        project.root,
    ]
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": HOST}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert stored_actions(project) == [["open"]]
