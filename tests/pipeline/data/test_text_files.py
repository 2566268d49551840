import csv
import io
import json

import pytest
from growhead import GrowheadError
from growhead.pipeline.data.label_files import read_label_file
from growhead.pipeline.data.name_files import read_class_names
from hypothesis import given
from hypothesis import strategies as st

LABELS = {"a.jpg": {"cat", "sea lion"}, "b c.PNG": {"café"}, "d.jpg": set()}
SAVED = {
    "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    "newline": st.sampled_from(["\n", "\r\n", "\r"]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("labels")
    for name in ("images/a.jpg", "images/b c.PNG", "d.jpg", "x/twin.jpg", "y/twin.jpg"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(b"")
    return home


def read(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    found = read_label_file(folder / "labels.csv", folder)
    rows = found.targets if found.targets is not None else [[n == label for n in range(9)] for label in found.labels]
    return {p.name: {name for name, on in zip(found.class_names, row) if on} for p, row in zip(found.sources, rows)}


@given(
    shape=st.sampled_from([";", "|", ", ", "cells", "long", "wide", "pandas"]),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    heading=st.booleans(),
    title=st.sampled_from([[], [["Zoo photos"], []], [["# made by hand, in May"]]]),
    **SAVED,
)
def test_a_label_file_reads_the_same_however_it_was_saved(
    folder, shape, delimiter, quoting, heading, title, encoding, newline
):
    classes = ["cat", "sea lion", "café"]
    rows = {
        "cells": [["file", "labels"]] * heading + [[name, *own] for name, own in LABELS.items()],
        "long": [["File", "Tag"]] * heading + [[name, label] for name, own in LABELS.items() for label in own or [""]],
        "wide": [["image", *classes]] + [[name, *(int(c in own) for c in classes)] for name, own in LABELS.items()],
        "pandas": [["", "path", "labels"]] + [[n, name, sorted(own)] for n, (name, own) in enumerate(LABELS.items())],
    }.get(shape) or [["file", "animals"]] * heading + [[name, shape.join(own)] for name, own in LABELS.items()]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=newline).writerows([*title, *rows, ["", ""]])
    assert read(folder, text.getvalue(), encoding) == LABELS


def test_columns_in_any_order_with_notes_and_odd_numbers(folder):
    text = "id,sea\xa0lion,file,cat,notes\n1,1.0E+00,a.jpg,１,blurred\n2,-1,d.jpg,FALSE,"
    assert read(folder, text) == {"a.jpg": {"cat", "sea lion"}, "d.jpg": set()}


def test_one_label_each_is_a_single_label_task(folder):
    assert read(folder, "images\\a.jpg,1\nd.jpg,0") == {"a.jpg": {"1"}, "d.jpg": {"0"}}
    assert read_label_file(folder / "labels.csv", folder).targets is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,labels\nmissing.jpg,cat", "line 2: there is no photo 'missing.jpg'"),
        ("twin.jpg,cat", "2 files are called 'twin.jpg'"),
        ("a.jpg,1,0\nd.jpg,0,1", "need a heading"),
        ("file,cat,dog\na.jpg,1,maybe\nd.jpg,0,1", "line 2 has 'maybe' under 'dog'"),
        ("file,cat,dog\nname,-,-\na.jpg,1,0", "lines 1 and 2 both look like headings"),
        ("a.jpg,Cat\nd.jpg,cat", "differ only by case"),
        ("a.jpg\nd.jpg", "no photo a label"),
        ("hello", "names no photo"),
        ("a.jpg,café", "not UTF-8 text at line 1"),
    ],
)
def test_unclear_label_files_name_the_cause(folder, text, message):
    with pytest.raises(GrowheadError, match=message):
        read(folder, text, "cp1252")


NAMES = ["tabby, striped", "10 cents", "café"]
FORMS = [
    "\n".join(NAMES),
    "\n\n".join(f" {name}\t" for name in NAMES) + "\n\n",
    "\n".join(f'"{name}",' for name in NAMES),
    "\n".join(f"{n} {name}" for n, name in enumerate(NAMES)),
    "\n".join(f"{n}. {name}" for n, name in enumerate(NAMES, 1)),
    '"tabby, striped", 10 cents, café',
    json.dumps(NAMES, indent=1),
    json.dumps({name: n for n, name in reversed(list(enumerate(NAMES)))}),
    json.dumps(dict(enumerate(NAMES))),
]


@given(text=st.sampled_from(FORMS), **SAVED)
def test_class_names_read_the_same_however_they_were_saved(folder, text, encoding, newline):
    (folder / "names.txt").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_class_names(folder / "names.txt") == NAMES


def test_names_that_only_look_numbered_are_kept(folder):
    for names in (["5 cents", "10 cents"], ["1 euro", "2 euros"], ["0", "1"]):
        (folder / "names.txt").write_text("\n".join(names))
        assert read_class_names(folder / "names.txt") == names
