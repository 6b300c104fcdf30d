"""Airflow DAGs: schedule and order, nothing else. Installed as `pipeline.dags`."""
