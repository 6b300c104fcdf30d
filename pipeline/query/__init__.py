"""SQL over the lake and the MLflow runs."""
