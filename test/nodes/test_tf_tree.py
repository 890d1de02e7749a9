from dataclasses import replace

import numpy as np
import pytest
from stored_results import RIG, result

from multi_sensor_calib.model import pose
from multi_sensor_calib.model.rig import Camera, Rig
from multi_sensor_calib.nodes.cfsu.tf_tree import MAX_MOVING_LINKS, ExternalLinks, ParentLink, lay_out

RANDOM = np.random.default_rng(6)
FRONT = result(3.0, parent_frame="/velodyne", child_frame="optical")


def fixed(parent):
    return ParentLink(parent, pose.rigid(pose.rotation_from_vector(RANDOM.normal(size=3)), RANDOM.normal(size=3)))


def lookup(tree, parent, child):
    """As tf2 does; None if the frames are not joined."""
    tops = []
    for frame in (parent, child):
        T_top_frame, steps = np.eye(4), 0
        while frame in tree:
            frame, step = tree[frame]
            T_top_frame, steps = (np.eye(4) if step is None else step) @ T_top_frame, steps + 1
            assert steps <= len(tree), "a loop"
        tops.append((frame, T_top_frame))
    return pose.inverse(tops[0][1]) @ tops[1][1] if tops[0][0] == tops[1][0] else None


@pytest.mark.parametrize(
    ("external", "ours", "shown_as"),
    [
        ({}, "optical", "optical"),
        ({"optical": fixed("colour"), "colour": fixed("camera_link")}, "camera_link", "optical"),
        ({"optical": fixed("camera_link"), "velodyne": fixed("base_link")}, "camera_link", "optical"),
        ({"optical": fixed("car/base_link"), "velodyne": fixed("housing")}, "housing", "optical"),
        ({"optical": fixed("base_link"), "velodyne": fixed("base_link")}, "optical_calibrated", "optical_calibrated"),
        ({"velodyne": fixed("optical")}, "optical_calibrated", "optical_calibrated"),
        ({"optical": ParentLink("gimbal", None)}, "optical_calibrated", "optical_calibrated"),
        ({"optical": fixed("velodyne"), "optical_calibrated": fixed("x")}, *["optical_calibrated_2"] * 2),
    ],
)
def test_a_result_fits_into_what_others_publish(external, ours, shown_as):
    layout = lay_out([FRONT], RIG, external)
    assert list(layout.links) == [ours]
    assert np.allclose(lookup(external | layout.links, "velodyne", shown_as), FRONT.extrinsic)
    assert (shown_as in layout.notes[FRONT]) if shown_as != "optical" else not layout.notes


def test_equal_ids_get_distinct_frames_and_a_lidar_keeps_one():
    same = result(parent_id="1", child_id="1")
    other = result(parent_id="1", child_id="2", parent_frame="1", child_frame="2")
    links = lay_out([other, same], Rig({}, {}), {}).links
    assert {child: link.frame for child, link in links.items()} == {"camera_1": "lidar_1", "2": "lidar_1"}


def test_the_rigs_frame_overrules_that_of_an_old_result():
    rig = replace(RIG, cameras={"front": Camera(frame="renamed")})
    assert list(lay_out([FRONT], rig, {}).links) == ["renamed"]


def test_a_withdrawn_result_leaves_the_tree_of_those_who_heard_it():
    heard = lay_out([FRONT], RIG, {}).links
    assert lookup(heard | lay_out([], RIG, {}, heard).links, "velodyne", "optical") is None


def test_any_results_and_any_later_tree_make_one_tree():
    names = ["l0", "l1", "l2", "c0", "c1", "c2", "a", "b", "base_link"]
    pairs = [(parent, child) for parent in names[:3] for child in names[:6] if parent != child]
    for _ in range(300):
        order = RANDOM.permutation(names).tolist()
        external = {
            name: fixed(order[RANDOM.integers(i)]) for i, name in enumerate(order) if i and RANDOM.random() < 0.4
        }
        results = [
            result(parent_id=parent, child_id=child, type="1_1" if child[0] == "l" else "0_1", extrinsic=fixed("").pose)
            for parent, child in RANDOM.permutation(pairs)[:4].tolist()
        ]
        before = lay_out(results, Rig({}, {}), {}).links
        layout = lay_out(results, Rig({}, {}), external, before)
        assert not set(layout.links) & set(external)
        heard = before | external | layout.links
        for each in results:
            shown_as = layout.notes[each].split("'")[-2] if each in layout.notes else each.child_id
            assert np.allclose(lookup(heard, each.parent_id, shown_as), each.extrinsic)


def test_a_tracker_that_names_ever_new_frames_fills_no_memory():
    heard, moving = ExternalLinks(), ParentLink("odom", None)
    heard.add("optical", moving)
    heard.add("optical", fixed("camera_link"))
    for number in range(3 * MAX_MOVING_LINKS):
        heard.add(f"object_{number}", moving)
        if number % 100 == 0:
            heard.add("base_link", moving)
    assert len(heard.tree) == MAX_MOVING_LINKS + 1
    assert {"optical", "base_link"} <= heard.tree.keys()
