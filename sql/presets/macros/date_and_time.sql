-- Joins a day and a clock time that are in separate columns. A time that has its own day stands alone.
CREATE MACRO date_and_time(day_text, time_text) AS
    CASE WHEN regexp_matches(time_text, '^\d\d?:\d\d') THEN day_text || ' ' || time_text ELSE time_text END
