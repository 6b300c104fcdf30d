-- Every skill model ever trained, by a nightly run or by a study, with its results.
CREATE VIEW model_runs AS
WITH tagged AS (
    SELECT
        run_id,
        any_value(value) FILTER (key = 'task') AS task,
        any_value(value) FILTER (key = 'model') AS model,
        any_value(value) FILTER (key = 'metric') AS metric
    FROM run_tags
    GROUP BY run_id
)
SELECT
    started_at,
    task,
    model,
    metric,
    any_value(value) FILTER (key = metric || '_validation') AS validation,
    any_value(value) FILTER (key = metric || '_test') AS test,
    experiment,
    run_id
FROM runs
JOIN tagged USING (run_id)
JOIN run_metrics USING (run_id)
WHERE status = 'FINISHED' AND metric IS NOT NULL
GROUP BY started_at, task, model, metric, experiment, run_id
ORDER BY started_at, run_id
