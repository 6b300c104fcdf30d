-- An event has a user or a device, an action, and a time on the day that it is stored under.
select 1
from usage_log
where coalesce(user_id, device_id) is null
   or action is null
   or epoch_us(timestamp) // 86400000000 is distinct from day - date '1970-01-01'
