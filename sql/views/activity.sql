-- An activity event, each copy counted once.
CREATE VIEW activity AS
SELECT user_id, timestamp, event_type, text, rating, object_id, event_id, position, file, day
FROM activity_log
WHERE NOT duplicate
