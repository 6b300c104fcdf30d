"""Raw files to events and sessions in SQL: validate, drop duplicates, and write both tables by day."""

import os

import duckdb

VALID = """user_id is not null and action is not null
    and timestamp > timestamp '1970-01-02' and timestamp < current_timestamp + interval 1 day"""

# Ties are broken by file and row, as prowess breaks them.
NUMBERED = """
    select *, sum(starts) over (partition by user_id order by timestamp, place rows unbounded preceding) as session
    from (
        select user_id, timestamp, action, place,
               case when timestamp - lag(timestamp) over by_user <= interval 30 minute then 0 else 1 end as starts
        from events window by_user as (partition by user_id order by timestamp, place)
    )"""


def with_duckdb(raw, out):
    """Returns the numbers of events and sessions."""
    out.mkdir()
    with duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}) as database:
        database.execute(f"""
            set TimeZone = 'UTC';
            set enable_progress_bar = false;
            create table events as
            select user_id, timestamp::timestamp as timestamp, action, event_id,
                   min((file_index::bigint << 40) + file_row_number) as place
            from read_parquet('{raw}/*.parquet') where {VALID} group by all""")
        events = database.execute(f"""
            copy (select *, timestamp::date as day from events) to '{out}/events' (format parquet, partition_by day)
        """).fetchone()[0]
        sessions = database.execute(f"""
            copy (
                select user_id, started_at::varchar as session_id, started_at, ended_at, started_at::date as day,
                       list_transform(steps, lambda step: step.action) as actions,
                       list_transform(steps, lambda step: step.timestamp) as times
                from (
                    select user_id, min(timestamp) as started_at, max(timestamp) as ended_at,
                           list_sort(list(struct_pack(timestamp, place, action))) as steps
                    from ({NUMBERED}) group by user_id, session
                )
            ) to '{out}/sessions' (format parquet, partition_by day)
        """).fetchone()[0]
    return events, sessions


def with_spark_window(raw, out):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "8",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    }
    spark = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
    # Copies share a day, so one shuffle by day serves both to drop them and to write a file a day.
    spark.sql(f"""
        select user_id, timestamp, action, event_id, day, min(place) as place
        from (
            select *, to_date(timestamp) as day, monotonically_increasing_id() as place
            from parquet.`{raw}` where {VALID} distribute by day
        ) group by all""").write.partitionBy("day").parquet(f"{out}/events")
    events = spark.read.parquet(f"{out}/events")
    events.createOrReplaceTempView("events")
    spark.sql(f"""
        select user_id, string(started_at) as session_id, started_at, ended_at, to_date(started_at) as day,
               steps.action as actions, steps.timestamp as times
        from (
            select user_id, min(timestamp) as started_at, max(timestamp) as ended_at,
                   sort_array(collect_list(struct(timestamp, place, action))) as steps
            from ({NUMBERED}) group by user_id, session
        ) distribute by day""").write.partitionBy("day").parquet(f"{out}/sessions")
    return events.count(), spark.read.parquet(f"{out}/sessions").count()
