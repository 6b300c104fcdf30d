"""`prowess up`."""

import signal
import time
from importlib.util import find_spec
from pathlib import Path

from pipeline.console import console
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.standalone import Standalone


def run(project: Path, airflow_port: int, mlflow_port: int) -> None:
    if not find_spec("airflow"):
        raise UserError("Airflow is not installed. Run `make setup`, or install prowess with its `airflow` extra.")
    services = Standalone(Project(project), airflow_port, mlflow_port)
    stop_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in stop_signals:
        signal.signal(number, signal.default_int_handler)
    try:
        console.print("Starting...")
        services.start()
        console.print(f"Airflow  {services.airflow_url}  (user admin, with the password in {services.password_file})")
        console.print(f"MLflow   {services.mlflow_url}")
        console.print(f"The nightly DAG is on. Logs are in {services.home}. Ctrl-C stops everything.")
        while True:
            services.check()
            time.sleep(1)
    except KeyboardInterrupt:
        console.print("\nStopping...")
    finally:
        for number in stop_signals:
            signal.signal(number, signal.SIG_IGN)
        services.stop()
