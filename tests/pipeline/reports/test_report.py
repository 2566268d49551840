import csv
import json

import growhead
import pytest
from growhead import GrowheadError
from growhead.pipeline.reports.paper import paper_rows


@pytest.fixture
def results(finished_run):
    return json.loads((finished_run / "results.json").read_text())


def save(folder, results, accuracy, **config):
    folder.mkdir(parents=True)
    changed = results | {"final_accuracy": accuracy, "config": results["config"] | config}
    del changed["checksum"]
    (folder / "results.json").write_text(json.dumps(changed))


def test_results_from_two_machines_merge(results, tmp_path, cli):
    save(tmp_path / "here/a", results, 0.2, seed=0)
    save(tmp_path / "there/a", results, 0.2, seed=0, dataset="/elsewhere/digits")
    save(tmp_path / "there/b", results, 0.4, seed=1)
    save(tmp_path / "there/c", results, 0.5, loss="softmax")
    save(tmp_path / "there/d", results | {"complete": False}, 0.9, seed=2)
    cli("report", tmp_path / "here", tmp_path / "there", f"--output_dir={tmp_path / 'out'}")
    page = (tmp_path / "out/report.html").read_text()
    assert "30.0 ± 14.1" in page and "predkd+ewc (loss=softmax)" in page
    assert page.count('src="data:image/png') == len(list(tmp_path.glob("out/*.png"))) == 4 and "http" not in page[:3000]
    rows = list(csv.DictReader((tmp_path / "out/tables.csv").read_text().splitlines()))
    assert [(row["seeds"], round(float(row["final_accuracy"]), 6)) for row in rows] == [("2", 0.3), ("1", 0.5)]
    latex = (tmp_path / "out/tables.tex").read_text()
    assert r"& 30.0 $\pm$ 14.1 &" in latex and r"& \textbf{50.0} &" in latex
    assert "Average incremental" in page and "average_incremental_accuracy" in rows[0]


def test_users_text_stays_text(results, tmp_path):
    for name in ("a", "b"):
        save(tmp_path / name, results, 0.2, dataset="=<script>", method="featkd", featkd_layer=f"{name}|$\\bad{{$")
    page = growhead.report([tmp_path / "a", tmp_path / "b"], tmp_path / "out").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "\n\"'=<script>" in (tmp_path / "out/tables.csv").read_text()
    assert r"a\|" in (tmp_path / "out/tables.md").read_text()


def test_a_heading_counts_its_epochs(results, tmp_path):
    save(tmp_path / "a", results, 0.2, epochs=1)
    assert "px, 1 epoch<" in growhead.report(tmp_path / "a", tmp_path / "out").read_text()


def test_the_papers_columns_are_matched_by_meaning(results):
    config = results["config"] | {"dataset": "cifar100", "backbone": "resnet18", "method": "predkd"}
    main, repeat = paper_rows(results | {"config": config, "task_sizes": [10] * 10})
    assert (main["accuracy"], main["global_forgetting"], main["local_forgetting"]) == ("25.2", "27.2", "3.2")
    assert repeat["table"] == "6"
    for other in ({"validation": 0.1}, {"backbone": "resnet18_cifar"}, {"loss": "balanced_bce"}):
        assert not paper_rows(results | {"config": config | other, "task_sizes": [10] * 10})


def test_nothing_to_report(tmp_path):
    with pytest.raises(GrowheadError, match="holds no results.json"):
        growhead.report(tmp_path, tmp_path / "out")
