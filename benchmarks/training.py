"""Training speed beside the peers."""

import json
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from processes import PRECISIONS, WORKERS, heading, measure, show

WORK = {
    "predkd": {"network": "resnet18", "size": 32, "ewc": False, "steps": 20},
    "predkd+ewc": {"network": "resnet18", "size": 32, "ewc": True, "steps": 20},
    "cifar_stem": {"network": "resnet18_cifar", "size": 32, "ewc": False, "steps": 2},
    "pretrained_128": {"network": "pretrained", "size": 128, "ewc": False, "steps": 2},
}
MANY = 4


def _speed(python: object, worker: str, job: dict, **environment: str) -> tuple[float, float]:
    finished = measure(python, WORKERS / f"{worker}_training.py", json.dumps(job), **environment)
    return median(json.loads(finished.output.splitlines()[-1])), finished.megabytes


def cpu(options: Namespace, scratch: Path) -> None:
    heading("Work", "Tool", "Images/s", "growhead is", "Peak MB")
    for name in options.work:
        job = WORK[name] | {"runs": options.runs}
        speeds = {"growhead": _speed(sys.executable, "growhead", job)}
        for precision in PRECISIONS:
            peer_job = job | {"bfloat16": precision == "bfloat16"}
            speeds[f"Avalanche, {precision}"] = _speed(options.peers, "avalanche", peer_job)
        if job["network"] == "resnet18":
            speeds[f"compiled PyTorch, {precision}"] = _speed(options.peers, "torch", peer_job)
        for tool, (speed, megabytes) in speeds.items():
            show(name, tool, f"{speed:.0f}", f"{speeds['growhead'][0] / speed:.1f}x", f"{megabytes:.0f}")


def gpu(options: Namespace, scratch: Path) -> None:
    """With --rehearse it does a token amount of each job, to prove the command on any machine."""
    job = WORK["predkd"] | {"runs": options.runs, "steps": 1 if options.rehearse else 200, "bfloat16": True}
    speeds = {"Avalanche": _speed(options.peers, "avalanche", job)[0]}
    speeds["compiled PyTorch"] = _speed(options.peers, "torch", job)[0]
    heading("Work", "Backend", "Result", *(f"Against {peer}" for peer in speeds))
    for backend in options.backends:
        for count in (1, 2 if options.rehearse else MANY):
            with ThreadPoolExecutor(count) as pool:
                runs = [
                    pool.submit(_speed, sys.executable, "growhead", job, KERAS_BACKEND=backend) for _ in range(count)
                ]
            speed = sum(run.result()[0] for run in runs)
            ratios = (f"{speed / peer:.1f}x" for peer in speeds.values())
            show(f"{count} at once", backend, f"{128e3 / speed:.2f} ms per step and model", *ratios)
