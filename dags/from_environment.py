"""Airflow finds the DAGs of the project in $PROWESS_PROJECT here."""

import os

from pipeline.dags.factory import project_dags

globals().update({dag.dag_id: dag for dag in project_dags(os.environ["PROWESS_PROJECT"])})
