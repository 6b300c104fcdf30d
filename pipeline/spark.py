"""Starting Spark, and running a Python function over its tasks."""

import gc
import os
import pickle
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zipimport import zipimporter

import pyarrow as pa

from pipeline.config import SparkSettings
from pipeline.console import progress
from pipeline.errors import UserError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough tasks to even out uneven items, and few enough that the cost of starting each stays small.
TASKS_PER_CORE = 4

DEFAULTS = {
    "spark.app.name": "prowess",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.execution.pyspark.udf.simplifiedTraceback.enabled": "false",
}
LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # The JVM only schedules Python tasks, so a quick start is worth more than its optimising compiler.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


def start(settings: SparkSettings, log: Path) -> "SparkSession":
    """This process's Spark session. All that the JVM and its Python workers print goes to `log`."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway
    from pyspark.sql import SparkSession

    if session := SparkSession.getActiveSession():
        return session
    _find_java()
    # Only its Arrow functions are used here, and those work.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    local = settings.master.startswith("local")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if local:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    options = DEFAULTS | (LOCAL if local else {}) | {"spark.master": settings.master} | settings.conf
    conf = SparkConf(loadDefaults=False).setAll([(key, str(value)) for key, value in options.items()])
    log.parent.mkdir(exist_ok=True)
    log.unlink(missing_ok=True)
    try:
        with log.open("a") as output:
            gateway = SparkContext._gateway or launch_gateway(conf, {"stdout": output, "stderr": output})
        return SparkSession(SparkContext(conf=conf, gateway=gateway))
    except Exception as error:
        cause = " ".join(str(error).splitlines()[:2])
        raise UserError(f"Spark did not start with spark.master = {settings.master!r}: {cause} See {log}.") from error


def map_tasks(spark: "SparkSession", work: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """`work(item)` for each item, in Spark tasks. Results come back to the driver in order, so keep them small."""
    from pyspark import cloudpickle

    count = min(len(items), TASKS_PER_CORE * spark.sparkContext.defaultParallelism)
    # Each task unpickles its own share alone.
    shares = [cloudpickle.dumps(items[task::count]) for task in range(count)]

    def run_share(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for task in batch["id"].to_pylist():
                try:
                    results: Any = [work(item) for item in pickle.loads(shares[task])]
                except UserError as error:
                    results = error
                yield pa.record_batch({"task": [task], "results": [pickle.dumps(results)]})
        _spare_next_task()

    with ThreadPoolExecutor(1) as thread, progress(label, count) as show:
        job = thread.submit(spark.range(0, count, 1, count).mapInArrow(run_share, "task long, results binary").collect)
        tracker = spark.sparkContext.statusTracker()
        try:
            while wait([job], timeout=0.5).not_done:
                stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
                show(sum(stage.numCompletedTasks for stage in stages if stage))
        except KeyboardInterrupt:
            spark.sparkContext.cancelAllJobs()
            raise
    ordered: list[Any] = [None] * len(items)
    for task, pickled in job.result():
        if isinstance(results := pickle.loads(pickled), UserError):
            raise results
        ordered[task::count] = results
    return ordered


def _spare_next_task() -> None:
    """Between tasks PySpark rereads the index of every zip on the path and collects garbage: 0.1 s each time."""
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
    # Imported modules are most of what there is to walk, and they never become garbage.
    gc.collect()
    gc.freeze()


def _find_java() -> None:
    # Where a machine had no Java, `make setup` has put one inside the environment.
    bundled = Path(sys.prefix, "java/lib/jvm")
    if bundled.is_dir():
        os.environ["JAVA_HOME"] = str(bundled)
    elif "JAVA_HOME" not in os.environ and not shutil.which("java"):
        raise UserError("Spark needs Java 17 or later, and none was found. Run `make setup`, or set JAVA_HOME.")
