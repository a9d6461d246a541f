"""Times requests to a server on `native`, less the model's own time, and watches its memory under sixteen clients.

usage: python benchmarks/server.py [MODEL]
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from nnrig.harness.made_up import made_up_samples
from nnrig.rt import ModelClient
from nnrig.targets import Model
from serving import SHAPES, running_server

CLIENTS, REQUESTS, MOST_MILLISECONDS = 16, 2000, 3

path = Path(sys.argv[1]).absolute() if sys.argv[1:] else SHAPES
inputs = Model.read(path).inputs
samples = made_up_samples(inputs, REQUESTS)


def overheads(url, indices):
    """Milliseconds of each call of `run`, but for the run itself: the client's work counts too."""
    found = []
    with ModelClient(url) as client:
        for index in indices:
            given = {tensor.name: values for tensor, values in zip(inputs, samples[index], strict=True)}
            start = time.perf_counter_ns()
            client.run(given, ["output_0"])
            found.append((time.perf_counter_ns() - start - client.get_timing_info()[2]) / 1e6)
    return found


with tempfile.TemporaryDirectory() as folder, running_server(Path(folder), path) as server:
    overheads(server.url, range(100))
    process = psutil.Process(server.process.pid)
    before, own = sum(process.cpu_times()[:2]), time.process_time()
    alone = overheads(server.url, range(REQUESTS))
    busy = (sum(process.cpu_times()[:2]) - before) * 1000 / REQUESTS
    own = (time.process_time() - own) * 1000 / REQUESTS
    median = statistics.median(alone)
    print(f"One client: {median:.2f} ms over at the median, {np.percentile(alone, 99):.2f} ms at the 99th percentile.")
    print(f"Processor time a request: {busy:.2f} ms in the server, with the run, and {own:.2f} ms in the client.")
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(3):
            start = time.perf_counter()
            list(pool.map(overheads, [server.url] * CLIENTS, np.array_split(range(REQUESTS), CLIENTS)))
            rate = REQUESTS / (time.perf_counter() - start)
            print(f"{CLIENTS} clients: {rate:,.0f} requests a second; {server.memory() / 2**20:.1f} MiB after.")
if median >= MOST_MILLISECONDS:
    sys.exit(f"The overhead should be under {MOST_MILLISECONDS} ms. Is the machine quiet?")
