import json
import re
import runpy
import shlex
import sys

import growhead
import nbformat
import pytest
from growhead.configs import flags, registry
from growhead.configs.commands import Plugins
from growhead.pipeline.cli.commands import COMMANDS
from helpers import ROOT, call, write_photos
from nbclient import NotebookClient
from tiny_transformers import write_transformer

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_extension_example(cli, tmp_path):
    common = ["run", "--flagfile=quickstart", f"--plugin={ROOT / 'docs/examples/extensions.py'}", "--tasks=2x2"]
    common += ["--backbone=perceptron", "--nosaved_model"]
    cli(
        *common,
        "--epochs=5",
        "--method=predkd+cosine+travel",
        "--travel_weight=0.2",
        f"--output_dir={tmp_path / 'term'}",
    )
    cli(*common, "--method=analytic", "--head=angle", f"--output_dir={tmp_path / 'head'}")
    for table in (registry.TERMS, registry.HEADS, registry.BACKBONES):
        table.clear()
    for name in ("term", "head"):
        assert json.loads((tmp_path / name / "results.json").read_text())["final_accuracy"] > 0.5
        assert growhead.load(tmp_path / name).predict(write_photos(tmp_path / "p", ["red"], 1))


def test_the_example_of_ones_own_training(capsys):
    runpy.run_path(ROOT / "docs/examples/own_training.py")
    old, new = map(int, re.findall(r"\d+", capsys.readouterr().out))
    assert old > 50 and new > 80


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    commands = "".join(re.findall(r"```bash(.*?)```", text, re.DOTALL)).replace("\\\n", "")
    for line in re.findall(r"^growhead (\w.*)$", commands, re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        flags.parse([a for a in arguments if not a.endswith(".flags")], (*COMMANDS[name].groups, Plugins))


def test_the_results_page_matches_its_data():
    assert call(sys.executable, ROOT / "benchmarks/results.py", "--check").stdout == "up to date\n"


@pytest.mark.parametrize("name", ["classifier_expansion", "your_own_photos"])
def test_notebooks_run_at_a_small_size(name, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    notebook.cells = [cell for cell in notebook.cells if "not-in-tests" not in cell.metadata.get("tags", [])]
    parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source += """
OPTIONS = dict(backbone="tiny")
if "METHODS" in dir():
    OPTIONS = dict(backbone="small", image_size=8, dataset="digits", tasks="8,2", epochs=1, saved_model=False)
    METHODS = "predkd+l2"
"""
    write_transformer(tmp_path / "tiny", "siglip")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    made = "report/report.html" if name == "classifier_expansion" else "model.onnx"
    assert list(tmp_path.rglob(made))


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_outside_a_checkout_says_what_to_fill_in(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = next(cell.source for cell in nbformat.read(path, 4).cells if "%pip" in cell.source)
    with pytest.raises(SystemExit, match="Fill in SOURCE"):
        exec(source.partition("%pip")[0], {})
