-- A usage event, each copy counted once. Noise is still here, and a device is not yet linked to its user.
CREATE VIEW events AS
SELECT user_id, device_id, timestamp, action, session_id, event_id, sequence, position, file, day
FROM usage_log
WHERE NOT duplicate
