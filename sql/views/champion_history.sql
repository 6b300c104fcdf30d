-- Each model that became a task's champion, with its results when it was trained.
CREATE VIEW champion_history AS
SELECT task, created_at AS decided_at, model, model_version, metric, validation, test
FROM model_versions
JOIN model_runs USING (task, run_id)
ORDER BY task, decided_at
