import numpy as np

from multi_sensor_calib.model.lens import Intrinsics
from multi_sensor_calib.model.pose import T_BODY_OPTICAL, rigid, rotation_from_rpy
from multi_sensor_calib.report.clouds import level_rotation
from multi_sensor_calib.report.frustum import border_rays
from multi_sensor_calib.report.overlay import overlay, point_colours
from multi_sensor_calib.simulation import simulate

LENS = Intrinsics((200, 100), np.array([[100, 0, 100], [0, 100, 50], [0, 0, 1]]))
BLACK = np.zeros((100, 200), np.uint8)


def test_dots_are_centred_on_their_pixels_red_when_near_and_blue_when_far():
    points = np.array([[2, 1, 0.5], [60, -30, 0], [-5, 0, 0], [0, 0, 0], [np.nan, 0, 0], [np.inf, 0, 0]])
    picture = overlay(BLACK, points, LENS, T_BODY_OPTICAL)
    drawn = np.argwhere(picture.any(-1))
    assert drawn[drawn[:, 1] < 100].mean(0).tolist() == [25, 50]
    assert drawn[drawn[:, 1] >= 100].mean(0).tolist() == [50, 150]
    assert (picture[25, 50].argmax(), picture[50, 150].argmax()) == (0, 2)


def test_an_empty_scan_leaves_the_image_as_it_is():
    assert not overlay(BLACK, np.zeros((0, 4)), LENS, T_BODY_OPTICAL).any()


def test_a_hidden_point_does_not_take_the_colour_of_what_hides_it():
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[50, 100] = 1, 2, 3
    indices, colours = point_colours(pixels, np.array([[20.0, 0, 0], [5, 0, 0]]), LENS, T_BODY_OPTICAL)
    assert (indices.tolist(), colours.tolist()) == ([1], [[1, 2, 3]])


def test_a_rotated_cloud_is_set_upright():
    points = simulate().frames[0].scans["top"].points
    for roll in (0, 1.6, 3.14):
        rotation = rotation_from_rpy(roll, 0.2, 1)
        assert (level_rotation(points @ rigid(rotation).T, None) @ rotation)[2, 2] > 0.95


def test_a_circular_fisheye_has_an_outline():
    rays = border_rays(Intrinsics((200, 100), np.array([[20, 0, 100], [0, 20, 50], [0, 0, 1]]), (), "equidistant"), 8)
    assert np.isfinite(rays).all()
    assert (rays[:, 2] < 0).all()
