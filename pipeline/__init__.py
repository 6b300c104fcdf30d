"""Everything with side effects: config, the lake, Spark jobs, MLflow, the report and the command line."""
