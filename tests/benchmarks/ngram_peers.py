"""tf-idf 1-3-grams by scikit-learn and by Spark ML."""

import time
from collections import defaultdict

import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer


def ngrams(sessions, longest=3):
    found = []
    for actions in sessions:
        for n in range(1, longest + 1):
            found += zip(*(actions[start:] for start in range(n)), strict=False)
    return found


def vectorizer(min_users=2):
    return TfidfVectorizer(analyzer=ngrams, min_df=min_users, sublinear_tf=True)


def sklearn(paths, min_users):
    started = time.perf_counter()
    sessions, users = pq.read_table(paths, columns=["user_id", "actions"], partitioning=None), defaultdict(list)
    for user, actions in zip(sessions["user_id"].to_pylist(), sessions["actions"].to_pylist(), strict=True):
        users[user].append(actions)
    terms = vectorizer(min_users).fit_transform(users.values()).shape[1]
    return time.perf_counter() - started, terms


def spark_ml(paths, min_users):
    """In a process of its own, on a JVM with its usual compiler and ample memory, after a warm-up."""
    from pyspark.ml.feature import IDF, CountVectorizer, NGram
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as f

    options = {
        "spark.driver.memory": "6g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "8",
        "spark.log.level": "ERROR",
    }
    spark = SparkSession.builder.master("local[*]").config(map=options).getOrCreate()

    def race(paths):
        started = time.perf_counter()
        sessions = spark.read.parquet(*paths).select("user_id", "actions").repartition("user_id")
        for n in (2, 3):
            sessions = NGram(n=n, inputCol="actions", outputCol=f"grams{n}").transform(sessions)
        users = sessions.groupBy("user_id").agg(
            f.flatten(f.collect_list(f.concat("actions", "grams2", "grams3"))).alias("terms")
        )
        users = users.cache()
        counter = CountVectorizer(inputCol="terms", outputCol="counts", minDF=min_users, vocabSize=500_000).fit(users)
        counts = counter.transform(users).select("user_id", "counts").cache()
        IDF(inputCol="counts", outputCol="tfidf").fit(counts).transform(counts).write.format("noop").mode(
            "append"
        ).save()
        return time.perf_counter() - started, counts.first()["counts"].size

    race(paths[:5])
    result = race(paths)
    spark.stop()
    return result
