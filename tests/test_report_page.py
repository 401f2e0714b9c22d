"""The review page at work, in headless Chromium."""

import io
import json
import os
import shutil

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.helpers import scene
from tests.test_report import BOX, SIZE, searched
from zoomscout import read_dataset
from zoomscout.reporting import report
from zoomscout.training.labels import gather
from zoomscout.writers.reading import read_records
from zoomscout.writers.records import to_record

OTHER = 100, 100, 130, 120
METRES = rasterio.Affine(1, 0, 500_000, 0, -1, 5_000_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Every test also shows that no script fails, and that nothing but local files is asked for."""
    with browser.new_context(viewport={"width": 1400, "height": 850}) as context:
        faults, requests = [], []
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        context.on("request", lambda request: requests.append(request.url))
        yield context.new_page()
    assert not faults
    assert all(url.startswith(("file:///", "data:")) for url in requests)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """By score: a boat in 1, a boat and a bird in 2, a bird in 3. Images 4 and 5 have no find."""
    folder = tmp_path_factory.mktemp("job") / "żółć #1 50%"
    results = [
        searched(folder / "3.png", ("bird", 0.6, BOX)),
        searched(folder / "2.png", ("bird", 0.7, OTHER), ("boat", 0.8, BOX)),
        searched(folder / "day/1?.png", ("boat", 0.9, BOX), share=0.7),
        searched(folder / "4.png"),
        searched(folder / "5.png"),
    ]
    return report(results, folder.parent / "pages" / "page.html")


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def captions(page):
    return page.locator(".card p").all_text_contents()


def states(page):
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.classList[1])")


def on_screen(page, x, y):
    matrix = "document.getElementById('view').getScreenCTM()"
    return page.evaluate(
        f"(({{x, y}}) => [x, y])(new DOMPoint({x}, {y}).matrixTransform({matrix}))"
    )


def drag(page, box):
    start, end = on_screen(page, *box[:2]), on_screen(page, *box[2:])
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def brightness(page, *places):
    picture = Image.open(io.BytesIO(page.screenshot())).convert("L")
    return [picture.getpixel(tuple(on_screen(page, *place))) for place in places]


def download(page, button, path):
    with page.expect_download() as started:
        page.click(button)
    started.value.save_as(path)
    return path


def labels_in(path):
    samples = read_dataset(path).samples
    return {x.path.name: [(y.name, y.box, y.crowd) for y in x.labels] for x in samples}


def test_finds_are_sorted_and_filtered(page, job):
    page.goto(job.as_uri())
    assert captions(page) == ["boat0.90", "boat0.80", "bird0.70", "bird0.60"]
    page.select_option("#class", "bird")
    assert captions(page) == ["bird0.70", "bird0.60"]
    page.fill("#lowest", "0.7")
    assert captions(page) == ["bird0.70"]
    page.select_option("#class", "")
    page.fill("#highest", "0.85")
    page.click("#reject-rest")
    expect(page.locator("#tally")).to_have_text("0 accepted · 2 rejected · 0 drawn · 2 to go")
    page.locator("#name").press_sequentially("ra")
    expect(page.locator("#nothing")).to_be_visible()
    expect(page.locator("#tally")).to_contain_text("0 accepted · 2 rejected")


def test_decisions_and_their_undoing_outlast_a_reload(page, job):
    page.goto(job.as_uri())
    second_tab = page.context.new_page()
    second_tab.goto(job.as_uri())
    press(page, ["a", "r", "ArrowRight", "a"])
    expect(second_tab.locator("#tally")).to_contain_text("2 accepted · 1 rejected")
    page.reload()
    assert states(page) == ["accepted", "rejected", "undecided", "accepted"]
    expect(page.locator("#title")).to_have_text("bird · 0.70")  # where there is work left
    press(page, ["u", "Control+z"])
    assert states(page) == ["accepted", "undecided", "undecided", "undecided"]
    expect(page.locator("#title")).to_have_text("boat · 0.80")


def test_a_browser_that_cannot_keep_decisions_says_so(page, job):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    page.goto(job.as_uri())
    press(page, "a")
    expect(page.locator("#unsaved")).to_be_visible()
    assert states(page)[0] == "accepted"


def test_a_click_shows_the_find_and_where_the_search_looked(page, tmp_path):
    results = [searched(tmp_path / f"{n}.jpg", ("boat", 1 / n, BOX), share=0.7) for n in (1, 2)]
    # Grey, and stored on its side, as a camera would.
    pixels = np.maximum(np.asarray(Image.open(results[1].image)), 100)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(pixels)).save(results[1].image, exif=exif)
    page.goto(report(results, tmp_path / "page.html").as_uri())
    page.locator(".card").nth(1).click()
    expect(page.locator("#place")).to_contain_text("2.jpg")
    expect(page.locator("#legend")).to_contain_text("70%")
    expect(page.locator("#view image[href^='file:']")).to_have_count(1)
    page.wait_for_load_state("networkidle")
    places = (710, 515), (800, 515), (880, 515)  # the find, a searched place and a skipped one
    assert brightness(page, *places) == pytest.approx([255, 100, 60], abs=6)


def test_the_view_zooms_about_the_pointer_moves_and_chooses_a_box(page, job):
    page.goto(job.as_uri())
    press(page, ["ArrowRight", "z"])
    page.mouse.click(*on_screen(page, 115, 110))
    expect(page.locator("#title")).to_have_text("bird · 0.70")
    before, sight = on_screen(page, 600, 400), page.get_attribute("#view", "viewBox")
    page.mouse.move(*before)
    page.mouse.wheel(0, -400)
    expect(page.locator("#view")).not_to_have_attribute("viewBox", sight)
    assert on_screen(page, 600, 400) == pytest.approx(before, abs=4)
    target = on_screen(page, 650, 420)
    drag(page, (600, 400, 650, 420))
    assert on_screen(page, 600, 400) == pytest.approx(target, abs=2)
    expect(page.locator("#tally")).to_contain_text("0 drawn")


def test_the_download_trains_and_no_undecided_find_becomes_background(page, job, tmp_path):
    page.goto(job.as_uri())
    press(page, ["a", "a", "ArrowRight", "r"])
    page.click("#tab-images")
    page.select_option("#holding", "false")
    page.fill("#drawn-class", "seal")
    press(page, ["Enter", "d"])
    drag(page, (400, 300, 300, 200))
    drag(page, (600, 300, 700, 400))
    press(page, "u")
    page.reload()
    page.click("#download")
    expect(page.locator("#left-out")).to_contain_text("1 image with undecided finds")
    coco = download(page, "#save-coco", tmp_path / "reviewed.json")
    drawn = ("seal", pytest.approx((300, 200, 400, 300), abs=2), False)
    expected = {"1?.png": [("boat", BOX, False)], "3.png": [], "4.png": [drawn]}
    assert labels_in(coco) == expected
    material = gather(coco, None, [], 0)
    assert (material.classes, len(material.training)) == (["boat", "seal"], 3)

    page.check("#partial")
    expected["2.png"] = [("boat", BOX, False), ("bird", OTHER, True)]
    assert labels_in(download(page, "#save-coco", coco)) == expected
    accepted = read_records(download(page, "#save-lines", tmp_path / "accepted.jsonl"))
    assert [x["detections"][0]["score"] for x in accepted] == [0.8, 0.9, 1]


def test_images_can_be_passed_as_empty_or_left_out(page, job, tmp_path):
    page.goto(job.as_uri())
    page.click("#accept-rest")
    page.click("#tab-images")
    press(page, "ra")  # from the image of the best find
    page.click("#download")
    labels = labels_in(download(page, "#save-coco", tmp_path / "reviewed.json"))
    assert {name: len(labels[name]) for name in labels} == {"2.png": 2, "3.png": 1, "4.png": 0}


def test_a_page_that_was_moved_shows_its_finds_and_asks_for_the_folder(page, job, tmp_path):
    page.goto(shutil.copyfile(job, tmp_path / "sent.html").as_uri())
    expect(page.locator("#legend")).to_contain_text("Its file is not shown")
    assert brightness(page, (710, 515), (760, 515)) == pytest.approx([255, 0], abs=6)
    press(page, "a")
    page.click("#download")
    expect(page.locator("#folder-state")).to_contain_text("cannot open")
    page.fill("#folder", str(job.parents[1] / "żółć #1 50%"))
    expect(page.locator("#folder-state")).to_contain_text("point to the images")
    assert gather(download(page, "#save-coco", tmp_path / "a.json"), None, [], 0).classes == [
        "boat"
    ]


def test_frames_and_huge_rasters_are_reviewed_but_kept_from_training(page, tmp_path):
    photo = to_record(searched(tmp_path / "a.png", ("boat", 0.9, BOX)))
    video = cv2.VideoWriter(tmp_path / "a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, SIZE)
    for shapes in [], [], [BOX]:
        video.write(scene(SIZE, shapes))
    video.release()
    frame = photo | {"image": str(tmp_path / "a.avi"), "frame": 2, "time": 0.4}
    size = {"width": 30_000, "height": 30_000}
    layout = {"count": 1, "dtype": "uint8", "tiled": True, "sparse_ok": True, "crs": "EPSG:32633"}
    with rasterio.open(tmp_path / "a.tif", "w", **size, **layout, transform=METRES) as file:
        file.write(np.full((30, 20), 255, np.uint8), 1, window=((500, 530), (700, 720)))
    raster = photo | size | {"image": str(tmp_path / "a.tif")}
    records = [frame, raster, photo, frame | {"frame": 0, "time": 0, "detections": []}]
    page.goto(report(records, tmp_path / "page.html").as_uri())
    for name in "a.avi, frame 2 at 0.40 s", "a.tif", "a.png":
        expect(page.locator("#place")).to_contain_text(name)
        assert brightness(page, (710, 515), (760, 515)) == pytest.approx([255, 0], abs=6)
        press(page, "a")
    page.click("#download")
    expect(page.locator("#left-out")).to_contain_text("2 images of video or of a raster")
    assert list(labels_in(download(page, "#save-coco", tmp_path / "a.json"))) == ["a.png"]
    accepted = read_records(download(page, "#save-lines", tmp_path / "a.jsonl"))
    assert [record.get("frame") for record in accepted] == [2, None, None]


def test_names_stay_text(page, tmp_path):
    label, name = "</script><!-- filled in --><b>$style", '<b onclick="x">\'\udcff.png'
    result = searched(tmp_path / name, (label, 0.9, BOX))
    lost = to_record(result) | {"image": "<b>lost.png"}
    page.goto(report([result, lost], tmp_path / "page.html").as_uri())
    expect(page.locator("#title")).to_have_text(f"{label} · 0.90")
    expect(page.locator("#problems li")).to_contain_text("<b>lost.png")
    assert page.locator("b").all_text_contents() == ["0.90"]
    press(page, "a")
    page.click("#download")
    coco = download(page, "#save-coco", tmp_path / "reviewed.json")
    assert labels_in(coco) == {name: [(label, BOX, False)]}


def test_the_policy_lets_no_other_script_run(job, browser):
    with browser.new_page() as guarded:
        guarded.goto(job.as_uri())
        with pytest.raises(Exception, match="Content Security Policy"):
            guarded.add_script_tag(content="document.title = 'changed'")


def test_ten_thousand_finds_make_only_the_cards_in_sight(page, tmp_path):
    record = to_record(searched(tmp_path / "a.png"))
    corners = np.random.default_rng(0).integers(0, np.subtract(SIZE, 10), (10_000, 2)).tolist()
    record["detections"] = [
        {"label": "tank", "score": 1 - row / 10_000, "box": [x, y, x + 10, y + 10]}
        for row, (x, y) in enumerate(corners)
    ]
    page.goto(report([record], tmp_path / "page.html").as_uri())
    page.evaluate("document.getElementById('grid').scrollTop = 1e7")
    page.click(".card[data-place='9999']")
    assert page.locator(".card").count() < 60
    press(page, "r")
    page.click("#accept-rest")
    page.click("#download")
    coco = json.loads(download(page, "#save-coco", tmp_path / "reviewed.json").read_text())
    assert [each["bbox"][:2] for each in coco["annotations"]] == corners[:-1]
