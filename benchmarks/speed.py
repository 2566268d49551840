"""growhead and its peers, in turn, on the same work. Prints the tables of docs/performance.md.

    python benchmarks/speed.py cpu backbones avalanche commands server server_memory --photos=FOLDER
    python benchmarks/speed.py gpu

FOLDER holds train/<class>/ and test/<class>/. Run it on a quiet Linux machine.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import photos
import serving
import training
from processes import WORKERS, measure

TABLES = {
    "cpu": training.cpu,
    "gpu": training.gpu,
    "backbones": photos.backbones,
    "avalanche": photos.beside_avalanche,
    "commands": photos.commands,
    "server": serving.speed,
    "server_memory": serving.memory,
}


def install_peers() -> Path:
    home = Path(__file__).with_name(".peers")
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run([home / "bin/pip", "install", "-qr", home.with_name("peers.txt")], check=True)
    return home / "bin/python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--peers", type=Path, help="a Python that has peers.txt; by default one is made")
    parser.add_argument("--runs", type=int, default=3, help="timings that each median is taken over")
    parser.add_argument("--work", nargs="+", choices=training.WORK, default=list(training.WORK))
    parser.add_argument("--backends", nargs="+", default=["jax", "tensorflow"], help="for the gpu table")
    parser.add_argument("--rehearse", action="store_true", help="shrink the gpu table's work to a token")
    options = parser.parse_args()
    if set(options.tables) - {"cpu", "gpu"} and not options.photos:
        parser.error("these tables need --photos")
    if set(options.tables) - {"commands", "server_memory"}:
        options.peers = options.peers or install_peers()
    if {"cpu", "gpu"} & set(options.tables):
        print("Matrix products:", ", ".join(measure(sys.executable, WORKERS / "ceiling.py").output.splitlines()))
    for name in options.tables:
        with tempfile.TemporaryDirectory() as scratch:
            TABLES[name](options, Path(scratch))


if __name__ == "__main__":
    main()
