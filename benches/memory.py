"""Measuring peak memory, and the bound that it is held to."""

import gc
import os
from pathlib import Path

#: Makes glibc return freed memory, which it would otherwise reuse unseen by `peak_megabytes`.
EXACT_MEMORY = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "65536"}


def peak_megabytes(call):
    """How far a process under EXACT_MEMORY grows during one call. It needs Linux's /proc."""
    if not Path("/proc/self/clear_refs").exists():
        return float("nan")

    def status(field):
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field))

    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    call()
    return (status("VmHWM") - before) * 1024 / 1e6


def bound_megabytes(n, p, n_coefficients=0):
    """1.5 copies of the design, 16 vectors of its longer side for each thread, and the result."""
    return 8 * (1.5 * n * p + 16 * max(n, p) * os.cpu_count() + n_coefficients) / 1e6
