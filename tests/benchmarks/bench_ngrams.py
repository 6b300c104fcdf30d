"""From the `sessions` table to every user's tf-idf 1-3-grams, on the chess log, with Spark already started."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from pipeline.logs.tables import SESSIONS
from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.skills.features import fit_ngrams
from pipeline.skills.histories import read_bucket, regroup
from pipeline.stages import select
from tests.benchmarks import ngram_peers
from training.skills.ngrams import CHUNK_EVENTS, count_ngrams
from training.skills.vocabulary import encode

# What `Terms.fit` asks of a term among as many users as chess has.
MIN_USERS = 5

CONFIG = """
[[usage]]
path = "{path}"
user_id = "user_id"
session_id = "session_id"
timestamp = "timestamp"
action = "action"
"""


def weigh(lake, vocabulary, terms, file):
    _, histories = encode(read_bucket(lake, [file]), vocabulary)
    return terms.tfidf(terms.select(map(count_ngrams, histories.chunks(CHUNK_EVENTS)))).nnz


def ours(project):
    started = time.perf_counter()
    files, _ = regroup(project)
    vocabulary, terms = fit_ngrams(project, files)
    project.map(partial(weigh, project.lake, vocabulary, terms), files, "Weighing")
    return time.perf_counter() - started, len(terms.keys)


def run():
    if not os.environ.get("PROWESS_DATA"):
        print("Skipped: PROWESS_DATA does not name a folder of real logs.")
        return {}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(os.environ["PROWESS_DATA"], "skills/chess/events.csv.gz").resolve()
        Path(folder, "prowess.toml").write_text(CONFIG.format(path=log))
        project = Project(folder)
        run_stages(project, select(project.config, ["sessionize"]))
        ours(project)  # Spark's workers import their code.
        results = {"ours": ours(project)}
        project.spark.stop()
        paths = [f"{project.lake.uri}/sessions/{file.path}" for file in project.lake.snapshot(SESSIONS).files]
        for peer in (ngram_peers.sklearn, ngram_peers.spark_ml):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results[peer.__name__] = process.submit(peer, paths, MIN_USERS).result()
    for name, (seconds, terms) in results.items():
        print(f"{name:<10}{seconds:6.1f} s  {terms:,} terms")
    return {name: seconds / results["ours"][0] for name, (seconds, _) in results.items() if name != "ours"}
