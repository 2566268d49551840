"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from growhead.pipeline.machine import cpu_fact

WORKERS = Path(__file__).parent / "workers"
GROWHEAD = Path(sys.executable).with_name("growhead")
# For the peers. Without instructions for bfloat16, they are ten times slower in it.
PRECISIONS = ("float32", "bfloat16") if "avx512_bf16" in cpu_fact("flags").split() else ("float32",)


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float  # peak resident memory
    output: str


def measure(*command: object, expect: int = 0, **environment: str) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) != expect:
            sys.exit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Finished(seconds, usage.ru_maxrss / 1024, output.read())


def typical(runs: int, once: Callable[[int], Finished]) -> Finished:
    results = [once(index) for index in range(runs)]
    return Finished(median(r.seconds for r in results), max(r.megabytes for r in results), results[-1].output)


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    show(*cells)
    show(*["---"] * len(cells))
