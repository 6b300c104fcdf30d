-- A user has one finite label in a task.
select 1
from labels
group by task, user_id
having count(*) > 1 or not bool_and(coalesce(isfinite(label), false))
