-- Every weight is above 0 and at most 1.
select feature from segment_models where weight is null or not (weight > 0 and weight <= 1)
