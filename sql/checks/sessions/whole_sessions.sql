-- A session has a user and an id, is stored under the day on which it starts, and does not end before that.
select 1
from sessions
where user_id is null
   or session_id is null
   or ended_at < started_at
   or epoch_us(started_at) // 86400000000 is distinct from day - date '1970-01-01'
