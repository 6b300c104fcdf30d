-- An event has a user, and a time on the day that it is stored under.
select 1
from activity_log
where user_id is null
   or epoch_us(timestamp) // 86400000000 is distinct from day - date '1970-01-01'
