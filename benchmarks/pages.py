"""Places in the docs that are filled from measured runs: <!-- TITLE | picture names --> up to <!-- end -->."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from growhead.pipeline.benchmark.datasets import PATH_FLAGS
from growhead.pipeline.reports.results import read_results
from growhead.pipeline.store.files import digest_of

DOCS = Path(__file__).parents[1] / "docs"
PLACE = re.compile(r"<!-- (?P<title>[^|\n]+) \|(?P<pictures>[\w ]*)-->\n.*?<!-- end -->", re.DOTALL)


def add(sweep: Path, data: Path) -> None:
    """Copies finished results, without the paths of the machine that made them or a base model's class names."""
    for run in read_results([sweep]):
        config = run["config"]
        config |= {name: Path(config[name]).stem for name in PATH_FLAGS}
        run["classes"] = run["classes"][run["task_sizes"][0] if config["base_model"] else 0 :]
        del run["checksum"]
        epochs = config["adapt_epochs"] if config["method"] == "analytic" else config["epochs"]
        name = f"{config['tasks']}-{epochs}-{config['method']}-{digest_of(config)[:6]}.json"
        data.mkdir(exist_ok=True)
        (data / name.replace(",", "+")).write_text(json.dumps(run) + "\n")


def fill(page: Path, body: Callable[[str, list[str]], str], check: bool) -> None:
    text = page.read_text()
    filled = PLACE.sub(
        lambda m: f"{m[0].splitlines()[0]}\n\n{body(m['title'], m['pictures'].split())}\n<!-- end -->", text
    )
    if check and filled != text:
        sys.exit(f"{page.name} is out of date: run `make results`")
    page.write_text(filled)
