"""Airflow finds here the DAGs of the project in $PROWESS_PROJECT."""

import os

from pipeline.dags.factory import project_dags

globals().update(project_dags(os.environ["PROWESS_PROJECT"]))
