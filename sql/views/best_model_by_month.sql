-- For each task and month, the nightly model that did best on validation users.
CREATE VIEW best_model_by_month AS
SELECT date_trunc('month', started_at)::DATE AS month, task, model, metric, validation, test, run_id
FROM model_runs
WHERE experiment = 'models'
QUALIFY row_number() OVER (
    PARTITION BY month, task, metric ORDER BY if(metric = 'auc', -validation, validation), started_at DESC, run_id
) = 1
ORDER BY month, task, metric
