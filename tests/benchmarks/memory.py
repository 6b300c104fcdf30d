"""The memory of a benchmark together with Spark's JVM and Python workers."""

import threading
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def peak_memory():
    """Yields a function that describes the greatest total of resident memory, sampled twice a second."""
    peak, done, driver = 0, threading.Event(), psutil.Process()

    def watch():
        nonlocal peak
        while not done.wait(0.5):
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(process.memory_info().rss for process in (driver, *driver.children(True))))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: f"{peak / 1e9:.1f} GB at most"
    finally:
        done.set()
