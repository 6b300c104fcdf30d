-- A user must have one score for each task.
select task
from scores
group by task, user_id
having count(*) > 1
