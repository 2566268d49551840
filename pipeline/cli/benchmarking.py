"""The commands that run benchmarks and write reports."""

from ...configs.benchmark import Output
from ...configs.commands import Reporting
from ...configs.flags import Given
from ..console import notice, percent, table
from .printing import mention_unused_gpu, path_of, print_text


def run(given: Given) -> None:
    from ..benchmark.runner import run_benchmark
    from ..reports.results import closing_table

    mention_unused_gpu()
    print(closing_table(run_benchmark(given)))
    notice(f"Results are in {Output.pick(given).folder}.")


def sweep(given: Given) -> None:
    from ..benchmark import sweeps
    from ..reports.tables import summary_text

    mention_unused_gpu()
    print(summary_text(sweeps.sweep(given)))


def tune(given: Given) -> None:
    from ..benchmark import tuning

    mention_unused_gpu()
    tuned = tuning.tune(given)
    rows = [
        [f"--{flag}={weight:g}", percent(accuracy), "best" if tuned.best.get(flag) == weight else ""]
        for flag, tried in tuned.accuracy.items()
        for weight, accuracy in tried.items()
    ]
    print(table(["Weight", "validation accuracy (%)", ""], rows))


def report(given: Given, *sources: str) -> None:
    from ..reports import write_report

    photos = Reporting.pick(given).photos or None
    page = write_report([path_of(source) for source in sources], Output.pick(given).folder, photos)
    print_text(f"Wrote {page}")
    if photos:
        print("It holds small copies of photos. Delete it when you delete them.")
