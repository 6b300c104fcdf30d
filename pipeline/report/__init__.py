"""What analysts read: HTML pages over the lake and MLflow."""
