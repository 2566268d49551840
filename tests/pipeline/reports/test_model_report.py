import growhead
import pytest
from growhead import GrowheadError
from helpers import batch, write_photos

MARKUP = "<img src=x onerror=alert(1)> $x^$"


def test_the_page_shows_mistakes_as_text_and_stays_outside_the_model(learn, tmp_path):
    learn(tmp_path / "m", batch({MARKUP: "red", "green": "green", "blue": "blue"}, 20))
    photos = write_photos(tmp_path / "p", {MARKUP: "red", "green": "green", "blue": "red", "other": "cyan"}, 4, seed=1)
    page = growhead.report(tmp_path / "m", tmp_path / "out", photos=photos).read_text()
    assert "66.7% right" in page and "holds small copies of photos" in page and "Do we need more photos?" in page
    assert page.count("data:image/jpeg") == 4 and page.count("data:image/png") == 3
    assert "<img src=x" not in page and "&lt;img src=x" in page and "http" not in page.replace("http-equiv", "")[:2000]
    with pytest.raises(GrowheadError, match="must hold none"):
        growhead.report(tmp_path / "m", tmp_path / "m/report", photos=photos)
