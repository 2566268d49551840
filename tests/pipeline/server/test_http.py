import threading
import time
from concurrent.futures import ThreadPoolExecutor

import growhead
import httpx
import pytest
from growhead import GrowheadError
from growhead.pipeline.machine import cores
from helpers import batch, encoded, pictures, snapshot

RED, CYAN = (encoded(pictures(colour, 1, seed=1)[0]) for colour in ("red", "cyan"))


def labelled(name, colour, count=8):
    files = [
        ("files", (f"holiday{index}.png", encoded(image))) for index, image in enumerate(pictures(colour, count, 2))
    ]
    return [("label", (None, name)), *files]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_it_answers_as_predict_does_and_counts_unknowns(client_for, served):
    client, expected = client_for(), growhead.load(served).predict([RED, CYAN])
    several = client.post("/predict", files=[("a", ("a.png", RED)), ("b", ("b.png", CYAN))])
    assert [(each["label"], each["confidence"]) for each in several.json()] == [
        (e.label, e.confidence) for e in expected
    ]
    assert [each["path"] for each in several.json()] == ["a.png", "b.png"] and expected[1].unknown
    assert "growhead_unknown_share 0.5" in client.get("/metrics").text
    [forced] = client.post("/predict?unknown=false&top_k=2", content=CYAN).json()
    assert not forced["unknown"] and len(forced["top"]) == 2
    assert forced["version"] == several.headers["X-Model-Version"] == client.get("/healthz").json()["version"] == "001"
    assert client.get("/model").json()["classes"] == ["green", "red"] and str(served) not in client.get("/model").text
    assert client.post("/explain", content=RED).json()["picture"].startswith("data:image/png")
    assert "/predict" in client.get("/openapi.json").json()["paths"] and "POST /predict" in client.get("/docs").text


def test_bad_requests_are_named(client_for):
    client = client_for(max_upload_mb=1)
    broken = client.post("/predict", files=[("a", ("good.png", RED)), ("b", ("cut.png", RED[:60]))])
    assert broken.status_code == 400 and "cut.png" in broken.json()["detail"]
    assert client.post("/predict").status_code == client.post("/predict?top_k=0", content=RED).status_code == 400
    assert client.post("/predict", content=bytes(2 << 20)).status_code == 413
    assert client.post("/predict", content=iter([bytes(1 << 19)] * 4)).status_code == 413


def test_past_the_queue_it_answers_503(client_for, monkeypatch):
    client, release, predict = client_for(max_queue=1), threading.Event(), growhead.Model.predict
    monkeypatch.setattr(growhead.Model, "predict", lambda *given, **more: release.wait() and predict(*given, **more))
    places = cores() + 1
    with ThreadPoolExecutor(places) as pool:
        waiting = [pool.submit(client.post, "/predict", content=RED) for _ in range(places)]
        try:
            eventually(lambda: f"growhead_queue_length {places}.0" in client.get("/metrics").text)
            assert client.post("/predict", content=RED).status_code == 503
        finally:
            release.set()
    assert {each.result().status_code for each in waiting} == {200}


def test_only_this_machine_or_the_token_may_call_and_never_another_page(client_for, served, cli, monkeypatch):
    client = client_for()
    for headers in ({"Origin": "http://elsewhere.invalid"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "a.invalid"}):
        assert client.post("/predict", content=RED, headers=headers).status_code == 403
    assert client.post("/predict", content=RED, headers={"Origin": "http://localhost:8000"}).status_code == 200
    guarded = client_for(token="long enough")
    assert (
        guarded.get("/model").status_code
        == guarded.get("/model", headers={"Authorization": "Bearer no"}).status_code
        == 401
    )
    assert guarded.get("/model", headers={"Authorization": "Bearer long enough"}).status_code == 200
    assert guarded.get("/healthz").status_code == 200
    monkeypatch.setenv("GROWHEAD_TOKEN", "short")
    with pytest.raises(GrowheadError, match="at least 8"):
        growhead.serve(served)


def test_the_model_changes_only_when_that_is_allowed(client_for, served):
    before, blue = snapshot(served), labelled("blue", "blue")
    assert client_for().post("/learn", files=blue).status_code == client_for().post("/undo/a").status_code == 403
    client = client_for(allow_learning=True)
    assert client.post("/learn?dry_run=true", files=blue).json()["photos"] == {"blue": 8}
    assert client.post("/learn", files=labelled("red", "green")).status_code == 409
    assert client.post("/learn", files=labelled("few", "cyan", 2)).status_code == 400 and snapshot(served) == before
    update = client.post("/learn?note=more", files=blue).json()["update"]
    assert client.get("/history").json()[-1]["note"] == "more" and b"holiday" not in b"".join(snapshot(served).values())
    assert (
        client.post(f"/undo/{update}").json()["classes"] == client.get("/model").json()["classes"] == ["green", "red"]
    )


def test_a_damaged_version_leaves_the_old_one_serving(client_for, served, tmp_path):
    client = client_for()
    growhead.merge(tmp_path / "next", served)
    (tmp_path / "next/versions/001/head.npz").write_bytes(b"cut")
    (tmp_path / "next/versions/001").rename(served / "versions/002")
    eventually(lambda: client.get("/healthz").json()["status"] == "stale")
    assert client.post("/predict", content=RED).json()[0]["version"] == "001"


def test_new_versions_are_picked_up_without_dropping_a_request(address, served):
    answers = []

    def keep_asking():
        with httpx.Client(base_url=address, trust_env=False) as client:
            eventually(lambda: answers.append(client.post("/predict", content=CYAN)) or "003" in answers[-1].text[-20:])

    with ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        eventually(lambda: answers)
        junk = growhead.learn(served, batch(["cyan"], 20)).update
        eventually(lambda: answers[-1].headers["X-Model-Version"] == "002")
        growhead.undo(served, junk)
        for asker in askers:
            asker.result()
    seen = {(answer.json()[0]["version"], answer.json()[0]["label"]) for answer in answers}
    assert seen == {("001", "unknown"), ("002", "cyan"), ("003", "unknown")}
