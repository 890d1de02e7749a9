import cv2
import numpy as np
import pytest

from multi_sensor_calib import Board, Image, InputError, Intrinsics
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.nodes.sdau.live.board_watcher import BoardWatcher
from multi_sensor_calib.simulation import Scenario, simulate
from multi_sensor_calib.solve.frontend.board.corners import find_corner_grid, refine_corners, to_grey
from multi_sensor_calib.solve.frontend.board.detection import detect_board


def drawn(seed):
    """A board of random counts in random perspective, and its inner corners."""
    rng = np.random.default_rng(seed)
    columns, rows = rng.integers(4, 11, 2)
    squares = np.pad(np.indices((rows + 1, columns + 1)).sum(0) % 2, 1, constant_values=1)
    picture = np.kron(30 + 190 * squares, np.ones((40, 40))).astype(np.uint8)
    height, width = picture.shape
    outer = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    turned = (outer - outer.mean(0)) @ [1, 1j] * rng.uniform(0.6, 1) * np.exp(1j * rng.uniform(0, 7))
    placed = np.c_[turned.real, turned.imag] + (500, 400) + rng.uniform(-15, 15, (4, 2))
    warp = cv2.getPerspectiveTransform(outer, placed.astype(np.float32))
    image = cv2.GaussianBlur(cv2.warpPerspective(picture, warp, (1000, 800), borderValue=110), (0, 0), 1)
    corners = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 1, 2) * 40 + 79.5
    return image, sorted((columns, rows)), cv2.perspectiveTransform(corners, warp)[:, 0]


@pytest.mark.parametrize("seed", range(12))
def test_corners_are_counted_and_placed_with_no_description(seed):
    image, counts, corners = drawn(seed)
    grid = refine_corners(image, find_corner_grid(image))
    assert sorted(grid.counts) == counts
    assert len(grid.cells) == len(corners)
    assert np.linalg.norm(grid.pixels[:, None] - corners, axis=2).min(1).max() < 0.25


def test_over_exposure_hides_no_corner():
    image, _, corners = drawn(0)
    assert len(find_corner_grid(cv2.dilate(image, np.ones((5, 5)))).cells) == len(corners)


def test_streets_noise_and_tiny_images_show_no_board():
    noise = np.random.default_rng(0).integers(0, 256, (600, 800), np.uint8)
    streets = [to_grey(frame.images["front"]) for frame in simulate(frames=2).frames]
    assert not any(map(find_corner_grid, [*streets, noise, noise[:16, :16], np.zeros_like(noise)]))


@pytest.fixture(scope="module")
def session():
    simulation = simulate(seed=1, frames=2, scenario=Scenario("board"))
    return simulation, simulation.rig.cameras["front"].intrinsics, [f.images["front"] for f in simulation.frames]


def test_the_detection_gives_the_true_pose(session):
    simulation, lens, images = session
    detection = detect_board(images[0], lens, None)
    poses = (simulation.truth["front"] @ one.metric_pose(0.1) for one in (detection, detection.rotated_half_turn()))
    degrees, metres = min(distance(pose, simulation.board_pose(0)) for pose in poses)
    assert detection.squares == (10, 8)
    assert degrees < 0.1
    assert metres < 0.001


def test_a_pose_is_taken_once_when_it_is_held_still_somewhere_new(session):
    _, lens, (here, there) = session
    watcher, nothing = BoardWatcher(lens), Image(np.zeros_like(here.pixels))
    sightings = [watcher.offer(image) for image in (nothing, here, here, here, there, there, here, here)]
    assert [one.state for one in sightings] == ["absent", "moving", "new", "seen", "moving", "new", "moving", "seen"]
    assert "tilt the board up and down" in sightings[2].advice


def test_a_charuco_dictionary_that_cannot_be_used_is_named():
    lens, image = Intrinsics((64, 64), np.diag([50.0, 50, 1])), Image(np.zeros((64, 64), np.uint8))
    with pytest.raises(InputError, match=r"dictionary '4X5_50'|OpenCV 4\.7"):
        detect_board(image, lens, Board((5, 4), 0.1, 0.07, "4X5_50"))
