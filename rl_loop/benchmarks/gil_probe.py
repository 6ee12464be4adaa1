"""Measures how much of the time other threads hold Python's global interpreter lock."""

import random
import resource
import time

# A probe costs some microseconds, and this leaves about a thousand in two seconds.
_MEAN_PAUSE_SECONDS = 0.002


def held_share(seconds: float) -> float | None:
    """Watches for so many seconds. None on systems that do not count a thread's waits.

    This thread sleeps for random times. Linux counts one voluntary context switch for each sleep,
    and at least one more if the thread wakes up and has to wait for the lock.
    """
    if not hasattr(resource, "RUSAGE_THREAD"):
        time.sleep(seconds)
        return None
    end, probes, waits = time.monotonic() + seconds, 0, 0
    while not probes or time.monotonic() < end:
        before = _switches()
        time.sleep(random.uniform(0.5, 1.5) * _MEAN_PAUSE_SECONDS)
        waits += _switches() - before > 1
        probes += 1
    return waits / probes


def _switches() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
