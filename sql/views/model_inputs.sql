-- Which data each registered model saw: the version of every table that it was trained from.
CREATE VIEW model_inputs AS
SELECT task, model_version, created_at, key[7:] AS input, value::BIGINT AS table_version, run_id
FROM model_versions
JOIN run_params USING (run_id)
WHERE starts_with(key, 'input.')
ORDER BY task, model_version, input
