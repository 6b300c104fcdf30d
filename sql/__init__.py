"""SQL statements, one a file. Installed as `pipeline.sql`."""
