-- The mean score and mean label of held-out users in up to ten equal groups, under each task's best new model.
-- Two-valued labels count as 0 and 1.
CREATE VIEW calibration AS
WITH placed AS (
    SELECT
        task,
        model,
        score,
        if(metric = 'auc', (label = max(label) OVER (PARTITION BY task))::DOUBLE, label) AS label,
        count(*) OVER (PARTITION BY task) AS total,
        row_number() OVER (PARTITION BY task ORDER BY score, user_id) - 1 AS place
    FROM held_out
    JOIN candidates USING (task, model)
    WHERE best
)
SELECT
    task,
    model,
    place * greatest(1, least(10, total // 10)) // total + 1 AS bin,
    avg(score) AS score,
    avg(label) AS label,
    count(*) AS users
FROM placed
GROUP BY task, model, bin
ORDER BY task, bin
