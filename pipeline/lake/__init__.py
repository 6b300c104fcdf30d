"""Parquet tables under a Delta log."""
