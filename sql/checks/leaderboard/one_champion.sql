-- A task must have at most one champion.
select task
from leaderboard
where champion
group by task
having count(*) > 1
