"""The page, in a real browser."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations, product

import cv2
import numpy as np
import pytest

from multi_sensor_calib import __version__
from multi_sensor_calib.model.result import Profile, Quality
from multi_sensor_calib.model.rig import Lidar, PoseDistance, Settings
from multi_sensor_calib.report.page import write_report
from multi_sensor_calib.simulation import demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount, camera_mount

MARKUP = '<img src=x onerror="document.title=1"> & 前视'
# Whichever fonts this machine has, these make their letters from half as wide as usual to twice as wide.
FONT_STYLES = {
    "as installed": "",
    "small": "font-size-adjust: ch-width 0.3",
    "large": "font-size-adjust: ch-width 0.9",
    "proportional": "font-family: serif !important",
    "expanded": "letter-spacing: 0.6em",
}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def write_mixed_report(path):
    """A knocked camera that passed, a LiDAR that passed, a camera with wide bounds, and two sensors with no pose."""
    rig = demo_rig()
    front = rig.cameras["front"]
    left, rear = (replace(front, mount=camera_mount((0.5, y, 1.6), (0, 3, yaw))) for y, yaw in ((0.8, 80), (0, 180)))
    side, lost = (Lidar(16, mount=body_mount((2, y, 1.2), (0, 10, 40))) for y in (-0.9, 0.9))
    cameras, lidars = {"front": front, MARKUP: left, "rear": rear}, {**rig.lidars, "side": side, "lost": lost}
    rig = replace(rig, cameras=cameras, lidars=lidars, vehicle_id="</title><script>document.title=1</script>")
    simulation = simulate(rig, 0, 3).knocked("front", 1.5)
    offsets = np.linspace(-1, 1, 21)
    profiles = tuple(
        Profile(tuple(offsets * reach), tuple(np.exp(-9 * offsets**2))) for reach in (2, 2, 2, 0.5, 0.5, 1)
    )
    tight = np.diag(np.r_[np.radians([0.02, 0.01, 0.03]), 0.004, 0.006, 0.01] ** 2)
    good = Quality("scene", 0.07, 0.02, covariance=tight, frames_used=("000000", "000002"), profiles=profiles)
    front, left, rear, side, lost = simulation.true_results()
    wide = replace(
        good, translation_m=0.2, covariance=100 * tight, reason=f"add {MARKUP}", best_estimate=left.extrinsic
    )
    results = [
        replace(front, quality=replace(good, warnings=("a warning",), assumptions=("an assumption",))),
        replace(left, extrinsic=None, quality=wide),
        replace(rear, extrinsic=None, quality=Quality("board", reason="no board was found")),
        replace(side, quality=replace(good, method="lidar", profiles=())),
        replace(lost, extrinsic=None, quality=Quality("lidar", reason="no overlap")),
    ]
    write_report(path, rig, simulation.frames, results, {"Command": f"calibrate {MARKUP}"})


def write_doubtful_report(path):
    """A pass whose principal point is in doubt, and an ambiguous failure that keeps a best estimate."""
    rig = demo_rig()
    rear = replace(rig.cameras["front"], mount=camera_mount((0.5, 0, 1.6), (0, 3, 180)))
    simulation = simulate(replace(rig, cameras={**rig.cameras, "rear": rear}), 0, 1)
    front, rear = simulation.true_results()
    covariance = np.diag(np.r_[np.radians([0.5, 0.5, 0.03]), 0.004, 0.006, 0.01] ** 2)
    doubted = Quality(
        "scene", 1.2, 0.02, covariance=covariance, projection_deg=0.09, mount_deviation=PoseDistance(2.5, 0.04)
    )
    profiles = (Profile((-1.0, 0.0, 1.0), (0.0, 1.0, 0.0)),) * 6
    ambiguous = Quality("scene", reason="no pose fits clearly", best_estimate=rear.extrinsic, profiles=profiles)
    results = [replace(front, quality=doubted), replace(rear, extrinsic=None, quality=ambiguous)]
    write_report(path, replace(simulation.rig, settings=Settings()), simulation.frames, results)


def write_crowded_report(path):
    """Write the report of many cameras close together, whose names are as long, wide and narrow as an id can be."""
    rig = demo_rig()
    names = ["W" * 128, "i" * 128, "前" * 42, "two  spaces ", *(f"camera_front_left_wide_{n}" for n in range(12))]
    mounts = [camera_mount((-0.1 * n, 0.3 * (n % 3 - 1), 1.6), (0, 0, 25 * n)) for n in range(len(names))]
    cameras = {name: replace(rig.cameras["front"], mount=mount) for name, mount in zip(names, mounts, strict=True)}
    rig = replace(rig, cameras=cameras)
    simulation = simulate(rig, 0, 1)
    write_report(path, rig, [replace(simulation.frames[0], images={})], simulation.true_results())


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@contextmanager
def opened(browser, write, path):
    """Write a report and open it. It must log nothing, raise nothing and load nothing from outside."""
    write(path)
    page = browser.new_context(offline=True).new_page()
    messages, urls = [], []
    page.on("pageerror", messages.append)
    page.on("console", messages.append)
    page.on("request", lambda request: urls.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert not messages
    assert all(url.startswith(("data:", path.as_uri())) for url in urls)


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory):
    with opened(browser, write_mixed_report, tmp_path_factory.mktemp("mixed") / "report.html") as page:
        yield page


@pytest.fixture(scope="module")
def crowded_page(browser, tmp_path_factory):
    with opened(browser, write_crowded_report, tmp_path_factory.mktemp("crowded") / "report.html") as page:
        yield page


@pytest.fixture(scope="module")
def doubtful_page(browser, tmp_path_factory):
    with opened(browser, write_doubtful_report, tmp_path_factory.mktemp("doubtful") / "report.html") as page:
        yield page


@pytest.fixture(params=product(("page", "crowded_page"), FONT_STYLES), ids=", ".join)
def restyled_page(request):
    """Give each of the pages in each of the font styles."""
    page_name, font = request.param
    page = request.getfixturevalue(page_name)
    style = page.add_style_tag(content=f"* {{ {FONT_STYLES[font]} }}")
    yield page
    style.evaluate("style => style.remove()")


def card(page, name):
    return page.locator(".sensor").filter(has=page.locator("h2").get_by_text(name, exact=True))


def picture(locator):
    return cv2.imdecode(np.frombuffer(locator.screenshot(), np.uint8), cv2.IMREAD_COLOR).astype(int)


def test_the_verdict_comes_first_and_failures_before_passes(page):
    assert "3 of 5 sensors failed" in page.inner_text("h1")
    assert page.locator(".sensor .badge").all_inner_texts() == ["Failed"] * 3 + ["Passed"] * 2
    assert __version__ in page.inner_text("#repeat")


def test_names_stay_text(page):
    assert page.title() == "Failed: calibration of </title><script>document.title=1</script>"
    assert page.locator("img[src=x]").count() == 0
    assert MARKUP in page.locator(".plan .label").all_text_contents()
    assert f"calibrate {MARKUP}" in page.inner_text("#repeat")


def test_every_picture_loads_offline(page):
    assert page.evaluate("document.images.length > 20 && [...document.images].every(image => image.naturalWidth > 0)")


def test_the_page_fits_a_phone_and_a_laptop(restyled_page):
    for width in (390, 1280):
        restyled_page.set_viewport_size({"width": width, "height": 900})
        assert restyled_page.evaluate("document.documentElement.scrollWidth") == width


def text_boxes(page, selector):
    """Return the left, top, right and bottom of each text as the browser draws it, in the plan's own units."""
    script = "all => all.map(one => one.getBBox()).map(box => [box.x, box.y, box.x + box.width, box.y + box.height])"
    return np.array(page.locator(selector).evaluate_all(script))


def test_the_plan_cuts_off_no_name(restyled_page):
    size = [float(side) for side in restyled_page.locator(".plan").get_attribute("viewBox").split()[2:]]
    boxes = text_boxes(restyled_page, ".plan text")
    assert (boxes[:, :2] >= 0).all()
    assert (boxes[:, 2:] <= size).all()


def test_no_name_on_the_plan_runs_into_another(restyled_page):
    for a, b in combinations(text_boxes(restyled_page, ".plan .label text"), 2):
        side_by_side = a[2] <= b[0] or b[2] <= a[0]
        middles_apart = abs(a[1] + a[3] - b[1] - b[3]) / 2
        assert side_by_side or middles_apart > 12


def test_a_pass_shows_its_pose_and_evidence(page):
    front = card(page, "front")
    for text in ("p_parent = R · p_child + t", "1.500° and 0.00 cm", "±0.039°", "an assumption", "2 of 3 used"):
        assert text in front.inner_text()
    assert front.locator(".curves polyline").count() == 6
    assert front.locator(".unused").inner_text() == "000001 not used"


def test_a_failure_shows_its_data_and_its_weak_axes_but_no_pose_to_copy(page):
    weak = card(page, MARKUP)
    assert f"add {MARKUP}" in weak.inner_text()
    assert "not for use" in weak.inner_text()
    assert "quaternion" not in weak.inner_text()
    assert weak.locator(".bars .over").all_inner_texts() == ["±0.588°", "±19.60 cm"]
    for name in ("rear", "lost"):
        assert picture(card(page, name).locator(".aside").first).std() > 5


def test_the_tolerance_limits_projection_and_not_the_physical_rotation(doubtful_page):
    assert doubtful_page.locator(".over, .bars .fail").count() == 0
    assert "±0.090°\npose ±1.200°" in doubtful_page.inner_text("table")
    for text in ("Projection", "±0.090°", "±0.980°", "principal point is in doubt", "2.500° and 4.00 cm"):
        assert text in card(doubtful_page, "front").inner_text()
    assert "no sync_tolerance" in doubtful_page.inner_text("#repeat")


def test_an_estimate_without_bounds_is_not_drawn(doubtful_page):
    rear = card(doubtful_page, "rear")
    assert rear.locator(".after, .curves, .bars").count() == 0 and rear.locator(".aside").count() == 1
    assert doubtful_page.locator(".plan .label").all_text_contents() == ["top", "front"]


def test_the_slider_zoom_and_tabs_change_the_picture(page):
    front = card(page, "front")
    stage = front.locator(".stage:visible")
    shots = [picture(stage)]

    def changed_by_half():
        shots.append(picture(stage))
        moved = np.abs(shots[-1] - shots[-2]).max(-1) > 30
        return [half.mean() > 0.02 for half in np.array_split(moved, 2, axis=1)]

    front.locator(".slider").fill("100")
    assert changed_by_half() == [False, True]
    front.get_by_label("Zoom in").click()
    assert front.locator("output").inner_text() == "2×"
    assert changed_by_half() == [True, True]
    stage.drag_to(stage, source_position={"x": 300, "y": 300}, target_position={"x": 400, "y": 350})
    assert changed_by_half() == [True, True]
    front.get_by_label("Points").uncheck()
    assert changed_by_half() == [True, True]
    front.get_by_role("button", name="000002").click()
    assert changed_by_half() == [True, True]
