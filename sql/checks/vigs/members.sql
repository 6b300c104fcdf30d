-- Nobody is their own neighbour, and every similarity is from 0 to 1.
select rank from vigs where user_id = member_id or not (similarity between 0 and 1)
