"""`python -m tests.benchmarks [NAME...]` races stages against their peers. Its last line is JSON: times faster."""

import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pkgutil import resolve_name

if __name__ == "__main__":
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {unknown.pop()}. The benchmarks are: {', '.join(known)}.")
    results = {}
    for name in sys.argv[1:] or known:
        print(f"== {name}", flush=True)
        # A process each, so that one benchmark's threads and memory never weigh on the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            speeds = process.submit(resolve_name(f"tests.benchmarks.bench_{name}:run")).result()
        results[name] = {peer: round(times, 2) for peer, times in speeds.items()}
    print(json.dumps(results))
