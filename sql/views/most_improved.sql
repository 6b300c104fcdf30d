-- Users by how far their percentile rose from their first scored month to their latest. Percentiles stay comparable
-- when the champion changes, and months in which a user was not `ok` are left out.
CREATE VIEW most_improved AS
SELECT
    task,
    user_id,
    arg_max(percentile, month) - arg_min(percentile, month) AS percentile_gain,
    arg_min(score, month) AS first_score,
    arg_max(score, month) AS latest_score,
    min(month) AS first_month,
    max(month) AS latest_month
FROM score_history
WHERE status = 'ok'
GROUP BY task, user_id
HAVING count(*) > 1
ORDER BY percentile_gain DESC, task, user_id
