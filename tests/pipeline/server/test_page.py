"""The page's main paths, in Chromium."""

import shutil

import growhead
import pytest
from helpers import write_photos
from playwright.sync_api import expect, sync_playwright

MARKUP = "<b>sky</b>"


@pytest.fixture
def page(address):
    browser_path = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    fake_camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=browser_path, args=fake_camera) as browser,
    ):
        opened, errors, requests = browser.new_page(viewport={"width": 360, "height": 640}), [], []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("request", lambda request: requests.append(request.url))
        opened.on("filechooser", lambda chooser: None)  # so that a key press cannot outrun the listener
        expect.set_options(timeout=30_000)
        opened.goto(address)
        yield opened
        assert not errors and all(url.startswith((address, "blob:", "data:")) for url in requests)


def choose_by_keyboard(page, files):
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files(files)


def test_trying_teaching_reviewing_and_undoing_on_a_phone(page, served, tmp_path):
    photos = write_photos(tmp_path / "p", ["red", "blue"], 12, seed=1)
    red, blue = (sorted((photos / name).iterdir()) for name in ("red", "blue"))
    page.get_by_role("button", name="Choose photos").focus()
    choose_by_keyboard(page, [red[0], blue[0]])
    expect(page.locator("#answers .label")).to_have_text(["red", "Unknown"])
    page.get_by_role("button", name="Show why").first.click()
    expect(page.get_by_alt_text("The bright parts speak for red")).to_be_visible()
    page.get_by_role("button", name="Use the camera").click()
    expect(page.locator("#live-answer .label")).to_be_visible()

    page.get_by_role("link", name="Classes").click()
    page.get_by_label("Class name").fill(MARKUP)
    page.keyboard.press("Enter")
    choose_by_keyboard(page, [*blue, red[1]])
    page.get_by_role("button", name="Check these photos").click()
    expect(page.locator("#suspects li")).to_contain_text(["Looks like red"])
    assert growhead.load(served).classes == ["green", "red"]
    page.locator("#suspects select").select_option(label="Leave out")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#known li").last).to_contain_text(f"{MARKUP}12 photos")
    assert page.locator("html").evaluate("(html) => html.scrollWidth <= html.clientWidth")

    page.get_by_role("link", name="History").click()
    page.get_by_role("button", name=f"Undo 12 photos of {MARKUP}").click()
    page.get_by_role("button", name="Erase").click()
    expect(page.locator("#updates li")).to_have_count(1)
    assert growhead.load(served).classes == ["green", "red"]
