"""Results against their mounts: the deviation, swapped sensors, and the mount as a prior."""

from dataclasses import replace

import numpy as np
import pytest
from solve.scenes import street, with_camera

from multi_sensor_calib import Camera, InputError, Lidar, Result, Rig, calibrate
from multi_sensor_calib.formats.rig_file import parse_rig, rig_text
from multi_sensor_calib.model.bounds import covariance_with_bounds
from multi_sensor_calib.model.keys import Pair, camera_key
from multi_sensor_calib.model.overlay import overlaid_rig
from multi_sensor_calib.model.pose import T_BODY_OPTICAL, distance, inverse, retract, rigid
from multi_sensor_calib.model.rig import PoseDistance
from multi_sensor_calib.model.swaps import refuse_swapped
from multi_sensor_calib.simulation.demo_rig import body_mount, camera_mount
from multi_sensor_calib.solve.estimate import Estimate, LensUncertainty
from multi_sensor_calib.solve.verdict import judge
from multi_sensor_calib.solve.verdict.mounts import with_mount

CAMERAS = {
    "left": camera_mount((1.7, 0.27, 1.5), (0, 0, 0)),
    "right": camera_mount((1.7, -0.27, 1.5), (0, 0, 0)),
    "side": camera_mount((1.2, 0.5, 1.6), (0, 0, 70)),
    "rear": camera_mount((0.0, 0.0, 1.5), (0, 0, 180)),
}
LIDARS = {
    "top": body_mount((1.0, 0, 1.9), (0, 0, 0)),
    "port": body_mount((1.5, 0.8, 1.0), (0, 10, 90)),
    "starboard": body_mount((1.5, -0.8, 1.0), (0, 10, -90)),
}
LEFT = camera_key("left")
TIGHT = PoseDistance(1.0, 0.05)


def rig_of(mounts, **keys):
    cameras = {name: Camera(mount=mount) for name, mount in mounts.items() if name not in LIDARS}
    return Rig(cameras, {name: Lidar(mount=mount) for name, mount in mounts.items() if name in LIDARS}, **keys)


def judged(rig, child, pose, bounds=(0.2, 0.04), **estimated):
    estimate = with_mount(
        Estimate("scene", pose=pose, covariance=covariance_with_bounds(*bounds), **estimated), rig, child
    )
    quality = judge(estimate, rig.settings.tolerance, [])
    return Result("top", child.id, None if quality.reason else estimate.pose, quality, 0, Pair.of("top", child).type)


def failures(mounts, truth, only=None):
    """Return the reasons, by id, for sensors that are declared at `mounts` and found at `truth`."""
    rig = rig_of(mounts)
    children = [child for child in rig.children if only in (None, child.id)]
    results = [judged(rig, child, inverse(truth["top"]) @ truth[child.id]) for child in children]
    return {result.child_id: result.quality.reason for result in refuse_swapped(results, rig) if not result.passed}


def with_errors(mounts, random, degrees, metres):
    covariance = covariance_with_bounds(degrees, metres)
    return {name: retract(mount, random.multivariate_normal(np.zeros(6), covariance)) for name, mount in mounts.items()}


@pytest.mark.parametrize(
    "cycle", [("left", "right"), ("side", "rear"), ("left", "side", "rear"), ("port", "starboard")]
)
def test_sensors_at_each_others_mounts_fail_and_are_named(cycle):
    mounts = CAMERAS | LIDARS
    places = dict(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
    truth = with_errors({name: mounts[places.get(name, name)] for name in mounts}, np.random.default_rng(0), 2, 0.05)
    reasons = failures(mounts, truth)
    assert reasons.keys() == places.keys()
    for name, place in places.items():
        assert repr(place) in reasons[name] and "swapped" in reasons[name]
        assert failures(mounts, truth, only=name) == {name: reasons[name]}


def test_a_swapped_root_fails_every_result():
    mounts = CAMERAS | LIDARS
    reasons = failures(mounts, mounts | {"top": LIDARS["port"], "port": LIDARS["top"]})
    assert len(reasons) == 6 and "LiDAR 'top' is at the mount of LiDAR 'port'" in reasons["left"]


def test_a_short_baseline_shows_a_swap_despite_a_larger_error_that_both_mounts_share():
    pair = {name: camera_mount((1.7, y, 1.5), (0, 0, 0)) for name, y in (("left", 0.06), ("right", -0.06))}
    mounts, root = pair | {"top": LIDARS["top"]}, {"top": rigid(translation=(0.2, 0.12, 0)) @ LIDARS["top"]}
    assert not failures(mounts, pair | root)
    assert failures(mounts, {"left": pair["right"], "right": pair["left"]} | root).keys() == pair.keys()


@pytest.mark.parametrize("placeholder", [np.eye(4), T_BODY_OPTICAL, CAMERAS["left"]])
def test_placeholder_mounts_never_look_swapped(placeholder):
    truth = CAMERAS | LIDARS
    assert not failures(dict.fromkeys(truth, placeholder), truth)
    assert not failures(truth | dict.fromkeys(["right", "side", "rear"], placeholder), truth)


def test_a_camera_without_a_mount_of_its_own_may_sit_beside_another():
    truth = {"left": CAMERAS["left"], "tele": retract(CAMERAS["left"], np.r_[0, 0, 0, 0.1, 0, 0]), "top": np.eye(4)}
    assert not failures(truth | {"tele": T_BODY_OPTICAL}, truth)


def test_rough_mounts_do_not_look_swapped():
    random, truth = np.random.default_rng(1), CAMERAS | LIDARS
    assert not any(failures(with_errors(truth, random, 4, 0.2), truth) for _ in range(20))


def test_the_deviation_is_from_the_mount_and_needs_a_clear_pose():
    rig = rig_of(CAMERAS | LIDARS)
    pose = retract(rig.mount_in_root(LEFT), np.r_[0, np.radians(3), 0, 0, 0, 0.4])
    result = judged(rig.with_hints({LEFT: pose}), LEFT, pose)
    assert np.array_equal(result.extrinsic, pose) and str(result.quality.mount_deviation) == "3.00° and 0.400 m"
    assert judged(rig, LEFT, pose, reason="ambiguous").quality.mount_deviation is None
    unmounted = judged(rig_of(CAMERAS | {"top": None}, mount_tolerance=TIGHT).with_hints({LEFT: pose}), LEFT, pose)
    assert unmounted.quality.mount_deviation is None and "not used" in unmounted.quality.warnings[0]


@pytest.mark.parametrize("step", [(0, 0.04, 0, 0, 0, 0), (0, 0, 0, 0.15, 0, 0), (0, np.pi, 0, 0, 0, 0)])
def test_a_result_that_contradicts_its_mount_fails(step):
    rig = rig_of(CAMERAS | LIDARS, mount_tolerance=TIGHT)
    pose = retract(rig.mount_in_root(LEFT), np.array(step))
    quality = judged(rig, LEFT, pose).quality
    assert "mount_tolerance" in quality.reason and not quality.has_bounds and not quality.wants_more
    lenient = replace(rig, cameras={"left": replace(rig.cameras["left"], mount_tolerance=PoseDistance(180, 1))})
    assert judged(lenient, LEFT, pose).passed


def test_a_doubted_principal_point_is_no_contradiction():
    rig = rig_of(CAMERAS | LIDARS, mount_tolerance=TIGHT)
    pose = retract(rig.mount_in_root(LEFT), np.r_[0, np.radians(2), 0, 0, 0, 0])
    result = judged(rig, LEFT, pose, lens_uncertainty=LensUncertainty(covariance_with_bounds(3, 0)))
    assert distance(result.extrinsic, pose)[0] < 0.02


def test_the_prior_narrows_the_bounds_and_they_still_hold():
    random, rig = np.random.default_rng(2), rig_of(CAMERAS | LIDARS, mount_tolerance=TIGHT)
    held = []
    for _ in range(300):
        truth = with_errors({"": rig.mount_in_root(LEFT)}, random, 1.0, 0.05)
        result = judged(rig, LEFT, with_errors(truth, random, 0.4, 0.3)[""], bounds=(0.4, 0.3))
        if result.passed:
            assert result.quality.translation_m < 0.05
            bounds = result.quality.rotation_deg, result.quality.translation_m
            held.append(np.less(distance(result.extrinsic, truth[""]), bounds))
    assert len(held) > 290 and (np.mean(held, 0) > 0.91).all()


def test_another_root_adds_the_error_of_its_own_mount():
    rig = rig_of(CAMERAS | LIDARS, mount_tolerance=TIGHT)
    assert rig.only(["left"], ["top"]).lidars["top"].mount_tolerance is None
    assert rig.only(["left"], ["port"]).lidars["port"].mount_tolerance == TIGHT
    one = replace(rig, mount_tolerance=None, cameras={"left": replace(rig.cameras["left"], mount_tolerance=TIGHT)})
    assert one.only(["left"], ["port"]).mount_tolerance_of(LEFT) is None

    loose_root = replace(rig, lidars={"top": replace(rig.lidars["top"], mount_tolerance=TIGHT)})
    bounds = [judged(one, LEFT, rig.mount_in_root(LEFT), (0.4, 1)).quality.translation_m for one in (rig, loose_root)]
    assert bounds[1] > 1.4 * bounds[0]


def test_rig_files_carry_and_merge_the_tolerance():
    text = "lidars: [top]\ncameras: {a: {mount_tolerance: {rotation_deg: 2, translation_m: 0.1}}, b: {}}\n"
    rig = parse_rig(rig_text(parse_rig(f"{text}mount_tolerance: {{rotation_deg: 1, translation_m: 0.05}}")))
    other = parse_rig("cameras: [a, b]")
    for merged in (
        overlaid_rig(rig, other),
        overlaid_rig(other, rig),
        other.with_sensors(rig.sensors).with_mounts_of(rig),
    ):
        assert [merged.mount_tolerance_of(camera_key(name)) for name in "ab"] == [PoseDistance(2, 0.1), TIGHT]
    for bad in ("{rotation_deg: 0, translation_m: 0}", "{rotation_deg: 1}", "0.5", "[1, 0.05]"):
        with pytest.raises(InputError, match="mount_tolerance"):
            parse_rig(f"{text}mount_tolerance: {bad}")


def test_a_calibration_is_tested_against_the_mounts():
    rig, frames, truth = street()
    rig = replace(rig, lidars={"top": replace(rig.lidars["top"], mount=np.eye(4))})
    [sound] = calibrate(with_camera(rig, mount=truth, mount_tolerance=TIGHT), frames)
    assert sound.passed and sound.quality.mount_deviation == PoseDistance.between(truth, sound.extrinsic)

    beside = retract(truth, np.r_[0, 0, 0, 0.5, 0, 0])
    cameras = {
        "front": replace(rig.cameras["front"], mount=beside),
        "other": replace(rig.cameras["front"], mount=truth),
    }
    swapped, _ = calibrate(replace(rig, cameras=cameras), frames)
    assert "is at the mount of camera 'other'" in swapped.quality.reason and not swapped.quality.has_bounds


@pytest.mark.parametrize(
    ("factor", "is_named"), [(3.28, True), (3.1, True), (2.0, False), (1.0, False), (-3.28, False)]
)
def test_a_sensor_at_its_mount_in_feet_names_the_unit(factor, is_named):
    mount = camera_mount((0.5, 0.1, -0.3))
    rig = Rig({"front": Camera(mount=mount)}, {"top": Lidar(mount=np.eye(4))})
    estimate = Estimate("scene", pose=rigid(mount[:3, :3], factor * mount[:3, 3]), covariance=1e-6 * np.eye(6))
    assert ("feet" in with_mount(estimate, rig, camera_key("front")).reason) == is_named
