"""Kills each command that writes, fills its disk and damages its files, and checks what is left each time.

python tests/soak.py [--faults=200] [--seed=0]
"""

import argparse
import json
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import growhead
import numpy as np
from growhead.pipeline.store.stages import Stage
from helpers import DIGITS, GROWHEAD, as_flags, batch, pictures, write_photos
from tiny_transformers import SIZE, write_transformer

FAULTS = ("SIGKILL", "SIGTERM", "SIGINT", "full disk", "cut file", "altered file")
BENCHMARKS, ERASING = ("run", "sweep"), ("undo", "remove")
COMMANDS = ("learn", "relabel", "merge", *ERASING, *BENCHMARKS)
FAILED = "failed"
PROMPT_SECONDS = 10  # on a busy test machine; the soak prints the slowest that it saw


def _model_and_arguments(command, model, home):
    """Makes the model that a command starts from. Returns what follows MODEL."""
    options = {"backbone": write_transformer(home / "backbone", "dinov2"), "image_size": SIZE}
    growhead.learn(model, batch(["red", "green"]), **options)
    update = growhead.learn(model, batch(["blue"])).update
    if command == "merge":
        growhead.learn(home / "site", batch(["yellow"]), **options)
    return {
        "learn": [write_photos(home / "new", ["yellow"], 40)],
        "relabel": [update, "blue", "red"],
        "merge": [home / "site"],
        "undo": [update],
        "remove": ["red"],
    }[command]


class Job:
    """One command, on a folder that is attacked until the command finishes, and then begun again."""

    def __init__(self, name, home):
        self.name, self.folder, self.start = name, home / name / "out", home / name / "start"
        self.start.mkdir(parents=True)
        small = as_flags(DIGITS | {"epochs": 3, "output_dir": self.folder})
        if name not in BENCHMARKS:
            self.arguments = [name, self.folder, *_model_and_arguments(name, self.start, home / name)]
        elif name == "run":
            self.arguments = ["run", *small, "--method=predkd+ewc", "--fisher_examples=8"]
        else:
            self.arguments = ["sweep", *small, "--tasks=2x2", "--methods=naive,predkd", "--shed_weights"]
        self.reset()
        status, errors, self.working_seconds = self.attempt()
        assert status == 0, errors[-3000:]
        self.expected = self.outcome()
        self.reset()

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.start, self.folder)

    def outcome(self):
        if self.name not in BENCHMARKS:
            return np.round(growhead.load(self.folder).probabilities(pictures("cyan", 3)), 4).tolist()
        runs = [json.loads(path.read_text()) for path in sorted(self.folder.rglob("results.json"))]
        return [(run["global_accuracy"], run["cka"]) for run in runs]

    def stages(self):
        found = (path.parent for path in self.folder.rglob("manifest.json"))
        return {stage: (stage / "manifest.json").read_bytes() for stage in found if stage.name.isdecimal()}

    def _changes(self):
        places = [
            self.folder,
            *self.folder.glob("versions"),
            *self.folder.glob("*/stages"),
            *self.folder.glob("stages"),
        ]
        return [place.stat().st_mtime_ns for place in places[1:]]

    def attempt(self, stop=None, after=0.0, file_limit=resource.RLIM_INFINITY):
        """Returns the exit status, standard error, and the seconds since the first write or since `stop`."""

        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell ignores it for its background jobs
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

        quiet, command = self._changes(), [*GROWHEAD, *map(str, self.arguments)]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, preexec_fn=prepare, **pipes) as process:
            while process.poll() is None and self._changes() == quiet:
                time.sleep(0.002)
            began = time.monotonic()
            if stop:
                while process.poll() is None and time.monotonic() < began + after:
                    time.sleep(0.002)
                began = time.monotonic()
                process.send_signal(stop)
            errors = process.communicate(timeout=300)[1]
        assert "Traceback" not in errors, errors[-3000:]
        return process.returncode, errors, time.monotonic() - began

    def finish(self):
        status, errors, _ = self.attempt()
        assert status == 0 or (status == 2 and self.name not in BENCHMARKS), errors[-3000:]  # an edit may have landed
        assert self.outcome() == self.expected, "the result differs from that of an undisturbed command"
        assert self.name not in ERASING or len(list(self.folder.rglob("statistics.npz"))) == 1, "traces are left"
        self.reset()


def interrupt(job, fault, moments):
    before, seconds = job.stages(), 0.0
    if fault == "full disk":
        status, errors, _ = job.attempt(file_limit=int(10 ** moments.uniform(2, 6)))
        assert status == 0 or (status == 1 and "disk is full" in errors), errors[-3000:]
    else:
        status, errors, seconds = job.attempt(getattr(signal, fault), moments.uniform(0, 0.7 * job.working_seconds))
        finished = status == 0 or (status < 0 and fault != "SIGKILL")  # a signal after the work is done
        assert finished or fault == "SIGKILL" or (status == 130 and "again to resume" in errors), errors[-3000:]
        assert seconds < PROMPT_SECONDS
    after = job.stages()
    landed = job.name not in BENCHMARKS and max(after) not in before  # and so may have pruned older versions
    for stage, manifest in () if landed else before.items():
        assert after.get(stage) == manifest or (stage.parents[1] / "weights_shed").exists(), f"{stage} was lost"
    for stage in after:
        Stage.open(stage)
    if status == 0 or landed:
        job.finish()
    return ("stopped" if status else "finished first"), seconds


def damage(job, fault, moments):
    while (
        not (files := sorted(p for p in job.folder.rglob("*") if p.is_file() and p.stat().st_size)) or not job.stages()
    ):
        if job.attempt(signal.SIGKILL, moments.uniform(0.3, 1) * job.working_seconds)[0] == 0 and job.name == "sweep":
            files = sorted(p for p in job.folder.rglob("*") if p.is_file() and p.stat().st_size)
            break
    path = moments.choice(files)
    whole = path.read_bytes()
    place = moments.randrange(len(whole))
    flipped = bytes([whole[place] ^ 1 << moments.randrange(8)])
    path.write_bytes(whole[:place] + (b"" if fault == "cut file" else flipped + whole[place + 1 :]))
    status, errors, _ = job.attempt()
    if status:
        assert status == 2 and (path.name in errors or "damaged" in errors), errors[-3000:]
        path.write_bytes(whole)
        return "refused"
    assert job.outcome() == job.expected, f"{path} was damaged, and used"
    job.reset()
    return "not needed"


def soak(faults, seed, home, commands=COMMANDS):
    """Returns the count of each (command, fault, outcome), and the slowest stop in seconds."""
    moments, jobs = random.Random(seed), [Job(name, home) for name in commands]
    plan = [(job, fault) for job in jobs for fault in FAULTS]
    counts, slowest = Counter(), 0.0
    for number in range(faults):
        if number % len(plan) == 0:
            moments.shuffle(plan)
        job, fault = plan[number % len(plan)]
        try:
            if fault.endswith("file"):
                outcome = damage(job, fault, moments)
            else:
                outcome, seconds = interrupt(job, fault, moments)
                slowest = max(slowest, seconds)
        except AssertionError:  # a long soak goes on, to show every kind of failure at once
            traceback.print_exc()
            outcome = FAILED
            job.reset()
        counts[job.name, fault, outcome] += 1
    for job in jobs:
        job.finish()
    assert not (failed := [key for key in counts if FAILED in key]), failed
    return counts, slowest


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        counts, slowest = soak(options.faults, options.seed, Path(scratch))
    for key, count in sorted(counts.items()):
        print(*key, count, sep="\t")
    print(f"{options.faults} faults lost no stage and changed no result. The slowest stop took {slowest:.1f} s.")
