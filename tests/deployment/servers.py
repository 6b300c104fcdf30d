"""Real servers on loopback, each started for a test and stopped after it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
import pyspark
import pytest

HOST = "127.0.0.1"
LOOPBACK = {HOST, f"::ffff:{HOST}", "::1"}
PASSWORD = "plant3d-s3cret"


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=180, pause=0.25):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, psutil.NoSuchProcess):
            if found := condition():
                return found
        time.sleep(pause)
    pytest.fail(f"Waited {seconds} s for {what}.")


def family(pid):
    """A process and its descendants, with the `cmdline` and `net_connections` of each in its `info`."""
    found = []
    for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.info = process.as_dict(["cmdline", "net_connections"], ad_value=[])
            found.append(process)
    return found


def running(processes, *words):
    return [process for process in processes if set(words) <= set(process.info["cmdline"])]


def listening(processes):
    links = (link for process in processes for link in process.info["net_connections"])
    return {link.laddr for link in links if link.status == psutil.CONN_LISTEN}


def survivors(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            alive += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return alive


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Server:
    def __init__(self, command, log, port, **options):
        self.command, self.log, self.port, self.options = list(map(str, command)), log, port, options

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.log.parent, **self.options)
        return self

    def ready(self):
        wait_until(lambda: socket.create_connection((HOST, self.port)).close() is None, self.log)
        return self

    def kill(self):
        kill_tree(self.process.pid)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


@contextmanager
def postgres(*databases):
    """Yields the URI up to the database's name."""
    initdb = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(initdb).resolve().parent, free_port()
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(PASSWORD)
        setup = [
            initdb,
            "-D",
            "data",
            "-U",
            "team",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(setup, cwd=folder, check=True, capture_output=True, **user)
        command = [programs / "postgres", "-D", "data", "-h", HOST, "-p", port, "-k", folder, "-F"]
        with Server(command, Path(folder, "log"), port, **user):
            for name in databases:
                create = [programs / "createdb", "-h", HOST, "-p", str(port), "-U", "team", name]
                login = os.environ | {"PGPASSWORD": PASSWORD}
                wait_until(lambda: subprocess.run(create, env=login, capture_output=True).returncode == 0, name)  # noqa: B023
            yield f"postgresql+psycopg://team:{PASSWORD}@{HOST}:{port}"


def mlflow_server(folder, database):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", port, "--workers", "1"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": database,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return Server(command, folder / "mlflow.log", port, env=os.environ | settings)


class Cluster:
    """A standalone master and two workers of one core, whose Python has the libraries but not this checkout."""

    def __init__(self, folder):
        from pipeline.java import find_java, options

        find_java()
        port, self.ui = free_port(), free_port()
        self.url = f"spark://{HOST}:{port}"
        self.python = folder / "python"
        # Without `site`, nothing reads the file by which an editable install is found.
        libraries = sysconfig.get_path("purelib")
        self.python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n')
        self.python.chmod(0o755)
        self.settings = (
            f'[spark]\nmaster = "{self.url}"\n[spark.conf]\n"spark.pyspark.python" = "{self.python}"\n'
            f'"spark.executor.extraJavaOptions" = {json.dumps(options())}\n"spark.executor.memory" = "512m"\n'
            f'"spark.hadoop.fs.s3a.secret.key" = "{PASSWORD}"\n'
        )
        home = Path(pyspark.__file__).parent
        environment = os.environ | {
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_DAEMON_JAVA_OPTS": f"{options()} -Dspark.master.rest.enabled=false",
        }

        def daemon(name, role, ui, *arguments):
            command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", HOST, "--webui-port", ui]
            return Server([*command, *arguments], folder / f"{name}.log", ui, env=environment)

        self.master = daemon("master", "master.Master", self.ui, "--port", port)
        self.workers = [
            daemon(name, "worker.Worker", free_port(), "--cores", 1, "--work-dir", folder / name, self.url)
            for name in ("worker-1", "worker-2")
        ]

    def state(self):
        with urlopen(f"http://{HOST}:{self.ui}/json/") as page:
            return json.load(page)

    def ready(self):
        wait_until(lambda: self.state()["aliveworkers"] == 2, "two Spark workers")

    def __enter__(self):
        self.master.start().ready()
        for worker in self.workers:
            worker.start()
        return self

    def __exit__(self, *_):
        for server in (*self.workers, self.master):
            server.kill()
