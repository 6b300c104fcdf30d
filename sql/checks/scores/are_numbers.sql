-- Every score must be a finite number, with a percentile from 0 to 100.
select task
from scores
where not coalesce(isfinite(score) and percentile between 0 and 100, false)
