import json
import logging
import resource
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from multi_sensor_calib import Board, Camera, Frame, Image, Intrinsics, Lidar, Result, Rig, Scan
from multi_sensor_calib.cli.main import main
from multi_sensor_calib.formats.capture import write_capture
from multi_sensor_calib.formats.results_file import results_text
from multi_sensor_calib.formats.rig_file import read_rig
from multi_sensor_calib.model.change import Check
from multi_sensor_calib.model.keys import camera_key
from multi_sensor_calib.model.pose import T_BODY_OPTICAL, distance, rigid
from multi_sensor_calib.model.result import Quality
from multi_sensor_calib.model.rig import PoseDistance
from multi_sensor_calib.wire.tables import result_table

LENS = Intrinsics((64, 48), [60, 0, 32, 0, 60, 24, 0, 0, 1])
POSE = rigid(translation=(0.5, -0.25, 0.125)) @ T_BODY_OPTICAL
PASS = Result("top", "front", POSE, Quality("scene", 0.08, 0.03, frames_used=("a", "b")), 1, intrinsics=LENS)
FAIL = Result("top", "rear", None, Quality("scene", 2, 1, "add near objects", best_estimate=POSE, wants_more=True), 1)
LOG = logging.getLogger("multi_sensor_calib.solve")


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main([str(word) for word in words]), *capfd.readouterr()

    return run


@pytest.fixture
def solver(monkeypatch):
    """Records what the command asks of the solver, and answers with `results`."""

    def calibrate(rig, frames, progress):
        calibrate.asked.append((rig, len(frames)))
        progress("searching", 0.5)
        LOG.info("peak ratio %.1f", 2.5)
        LOG.debug("every step")
        return calibrate.results

    calibrate.asked, calibrate.results = [], [PASS]
    monkeypatch.setattr("multi_sensor_calib.solve.calibrate.calibrate", calibrate)
    return calibrate


def capture(count=2):
    rng, cameras = np.random.default_rng(0), ("front", "rear")
    frames = [
        Frame(
            "",
            {name: Image(rng.integers(0, 255, (48, 64), np.uint8), n * 10**9) for name in cameras},
            {"top": Scan(rng.normal(size=(50, 4)), n * 10**9)},
        )
        for n in range(count)
    ]
    write_capture("capture", Rig(dict.fromkeys(cameras, Camera(LENS)), {"top": Lidar()}), frames)
    return "capture"


def results_file(folder, *results):
    (folder / "results.json").write_text(results_text(results))
    return "results.json"


def test_the_summary_spells_out_a_pass_and_shows_no_pose_for_a_failure(run, solver):
    solver.results = [PASS, FAIL]
    status, out, err = run("calibrate", capture())
    passed, failed, total = (" ".join(block.split()) for block in out.split("\n\n"))
    for part in (
        "PASSED camera front against LiDAR top",
        "p_parent = R · p_child + t",
        "x +0.5000 y -0.2500 z +0.1250",
        "x -0.500000 y +0.500000 z -0.500000 w +0.500000",
        "roll -90.0000 pitch +0.0000 yaw -90.0000",
        "0.080° and 0.0300 m",
    ):
        assert part in passed
    assert "FAILED camera rear" in failed and "add near objects" in failed and "0.5000" not in failed
    assert (status, total, "searching" in err) == (1, "1 of 2 passed", True)


@pytest.mark.parametrize(("projection_deg", "shown"), [(None, []), (1.2, []), (1.15, [1.15]), (0.09, [0.09, "doubt"])])
def test_the_summary_shows_projection_where_it_differs(run, solver, projection_deg, shown):
    quality = Quality("scene", 1.2, 0.03, projection_deg=projection_deg, mount_deviation=PoseDistance(2.5, 0.04))
    solver.results = [replace(PASS, quality=quality)]
    out = " ".join(run("calibrate", capture())[1].split())
    assert "1.200° and 0.0300 m" in out and "from its mount 2.50° and 0.040 m" in out
    assert ("in projection" in out) == bool(shown) and all(str(part) in out for part in shown)
    assert ("principal point is in doubt" in out) == ("doubt" in shown)


def test_one_camera_is_tested_against_the_mounts_of_those_left_out(run, solver, tmp_path):
    mounts = {"front": "{xyz: [-1, 0, 0], rpy_deg: [0, 0, 180]}", "rear": "{xyz: [0.5, -0.2, 0.1]}"}
    cameras = ", ".join(f"{name}: {{mount: {mount}}}" for name, mount in mounts.items())
    (tmp_path / "mounts.yaml").write_text(f"cameras: {{{cameras}}}\nlidars: {{top: {{mount: {{xyz: [0, 0, 0]}}}}}}")
    solver.results = [replace(PASS, quality=replace(PASS.quality, mount_deviation=PoseDistance(180, 1.5)))]
    status, out, _ = run("calibrate", capture(), "--camera", "front", "--rig", "mounts.yaml")
    assert status == 1 and "is at the mount of camera 'rear'" in " ".join(out.split()) and "95%" not in out


def test_from_and_to_select_a_stretch(run, solver, tmp_path):
    folder = capture(8)
    assert run("calibrate", folder, "--from", "2.000000000", "--to", "4.5")[0] == 0 and solver.asked[0][1] == 3
    out = run("inspect", folder, "--from", "6")[1]
    assert "2 frames to calibrate on" in out and "no sync_tolerance is stated" in out
    status, _, err = run("check", folder, results_file(tmp_path, PASS), "--from", "9")
    assert status == 2 and "--from 9 selects no frame" in err


def test_json_is_alone_on_standard_output(run, solver):
    status, out, _ = run("calibrate", capture(), "--json")
    assert (status, json.loads(out)) == (0, {"results": [result_table(PASS)]})


def test_verbose_logs_on_standard_error_and_only_for_that_run(run, solver):
    folder = capture()
    for _ in range(2):
        _, out, err = run("calibrate", folder, "--json", "-v")
        assert json.loads(out)["results"] and err == " 50% searching\npeak ratio 2.5\n"
    assert run("calibrate", folder, "--json")[1:] == (out, " 50% searching\n")


def test_on_a_terminal_the_log_goes_above_the_progress_line(run, solver, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, _, err = run("calibrate", capture(), "--verbose")
    bar = "█" * 10 + "░" * 10 + "  50% searching"
    assert err.split("\r\x1b[K") == ["", bar, "peak ratio 2.5\n", bar, ""]


def test_check_is_verbose_too(run, monkeypatch, tmp_path):
    def check(rig, frames, results, threshold):
        LOG.info("peak ratio 2.5")
        return [Check(PASS.pair, "aligned", "it fits")]

    monkeypatch.setattr("multi_sensor_calib.solve.drift.check", check)
    words = "check", capture(), results_file(tmp_path, PASS)
    assert run(*words) == (0, "front on top: ALIGNED: it fits\n", "")
    status, out, err = run(*words, "-v", "--json")
    assert (status, json.loads(out)["checks"][0]["state"], err) == (0, "aligned", "peak ratio 2.5\n")


@pytest.mark.parametrize(
    ("result", "options", "counts"),
    [
        (PASS, [], [12]),
        (FAIL, [], [12, 36, 50]),
        (FAIL, ["--frames", 5], [5]),
        (replace(FAIL, quality=Quality("scene", reason="the intrinsics")), [], [12]),
    ],
)
def test_more_frames_are_taken_while_the_verdict_wants_them(run, solver, result, options, counts):
    solver.results = [result]
    run("calibrate", capture(50), *options)
    assert [count for _, count in solver.asked] == counts


def test_options_reach_the_solver(run, solver, tmp_path):
    options = "--camera front --method board --board 7x11 --square 0.095 --tolerance 1 0.2 --sync-tolerance 0"
    run("calibrate", capture(), "--hint", results_file(tmp_path, PASS, FAIL), *options.split())
    [(rig, _)] = solver.asked
    settings = rig.settings
    assert list(rig.cameras) == ["front"] and np.allclose(rig.cameras["front"].hint, POSE)
    assert (settings.method, settings.board.inner_corners, settings.board.square) == ("board", (7, 11), 0.095)
    assert (settings.tolerance.rotation_deg, settings.tolerance.translation_m, settings.sync_tolerance) == (1, 0.2, 0)


def test_a_board_option_overrides_only_its_part_of_the_rigs_board(run, solver, tmp_path):
    (tmp_path / "board.yaml").write_text("board: {inner_corners: [7, 11], square: 0.095}")
    run("calibrate", capture(), "--rig", "board.yaml", "--square", "0.1")
    [(rig, _)] = solver.asked
    assert rig.settings.board == Board((7, 11), 0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("calibrate nowhere", "nowhere: no such file"),
        ("calibrate capture --camera ../x", "no camera '../x'"),
        ("calibrate capture --frames 0", "frames must be 1 to"),
        ("calibrate capture --board 7x11", "square is missing"),
        ("calibrate capture --tolerance nan 1", "tolerance must be positive"),
        ("calibrate capture --report capture/rig.yaml", "left as it is"),
        ("calibrate capture --report nowhere/a.html", "no folder nowhere"),
        ("import capture", "capture: Is a directory"),
        ("export capture/rig.yaml --to urdf", "is not JSON"),
    ],
)
def test_bad_input_is_status_2(run, words, message):
    capture()
    status, out, err = run(*words.split())
    assert (status, out) == (2, "") and message in err


def test_a_report_replaces_an_earlier_report_and_no_other_page(run, solver, tmp_path):
    page = tmp_path / "index.html"
    page.write_text("<!doctype html><p>Notes on multi_sensor_calib</p>")
    status, _, err = run("calibrate", capture(), "--report", page)
    assert status == 2 and "left as it is" in err and "Notes" in page.read_text() and not solver.asked

    page.write_text("")
    assert run("calibrate", "capture", "--report", page)[0] == 0 and "Passed: calibration" in page.read_text()
    solver.results = [FAIL]
    assert run("calibrate", "capture", "--report", page)[0] == 1 and "Failed: calibration" in page.read_text()


def test_a_failed_write_keeps_the_earlier_report(run, solver, tmp_path):
    assert run("calibrate", capture(), "--report", "report.html")[0] == 0
    earlier = (tmp_path / "report.html").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))
    try:
        status, _, err = run("calibrate", "capture", "--report", "report.html")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "report.html").read_bytes() == earlier
    assert status == 2 and "report.html: File too large" in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["capture", "report.html"]


def test_a_replaced_report_keeps_its_permissions_and_its_link(run, solver, tmp_path):
    page, link = tmp_path / "private.html", tmp_path / "latest.html"
    page.touch(mode=0o600)
    link.symlink_to(page)
    assert run("calibrate", capture(), "--report", link)[0] == 0
    assert link.is_symlink() and "Passed" in page.read_text() and page.stat().st_mode & 0o777 == 0o600


def test_the_demo_replaces_no_picture_of_the_users(run, tmp_path):
    pytest.importorskip("rclpy")
    (tmp_path / "photo.jpg").write_bytes(b"a photograph")
    status, _, err = run("demo", "--picture", "photo.jpg")
    assert status == 2 and "left as it is" in err and (tmp_path / "photo.jpg").read_bytes() == b"a photograph"


def test_inspect(run, tmp_path):
    status, out, _ = run("inspect", capture(20))
    assert status == 0
    for part in ("LiDAR top (the root)", "20 at 1 Hz over 19.0 s", "64×48, grey", "20 frames to calibrate on"):
        assert part in out
    for path in sorted((tmp_path / "capture/rear").iterdir(), key=lambda path: float(path.stem))[:10]:
        path.unlink()
    assert "for 10.0 s, from 0.0 s on" in run("inspect", "capture")[1]
    for path in (tmp_path / "capture/top").iterdir():
        path.unlink()
    status, out, _ = run("inspect", "capture")
    assert status == 2 and "capture/top has no scans" in out


def test_export_never_overwrites_and_tells_of_failures(run, tmp_path):
    results = results_file(tmp_path, PASS, replace(PASS, child_id="left"), FAIL)
    assert run("export", results, "--to", "apollo")[0] == 2
    status, _, err = run("export", results, "--to", "apollo", "-o", "out")
    assert status == 1 and "'rear' is not exported" in err
    (tmp_path / "out/front_extrinsics.yaml").unlink()
    (tmp_path / "out/left_extrinsics.yaml").write_text("mine")
    assert run("export", results, "--to", "apollo", "-o", "out")[0] == 2
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]
    assert run("export", results, "--to", "urdf", "-o", results)[0] == 2
    assert run("export", results, "--to", "urdf", "--sensor", "front")[0] == 0
    assert run("export", results, "--to", "urdf", "--sensor", "rear")[:2] == (1, "")


@pytest.mark.parametrize("words", ["--help", "import capture/rig.yaml", "export results.json --to urdf"])
def test_quick_verbs_load_nothing_heavy(run, tmp_path, words):
    capture(), results_file(tmp_path, PASS)
    command = [sys.executable, "-X", "importtime", "-m", "multi_sensor_calib", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in loaded and not loaded & {"numba", "scipy", "cv2", "rosbags", "rclpy"}


def test_the_loop_from_a_simone_vehicle_to_its_corrected_file(run, tmp_path):
    level = {"y": 0, "roll": 0, "pitch": 0, "yaw": 0}
    lens = {"resolutionWidth": 1600, "resolutionHeight": 900, "horizontalFOV": 80}
    sensors = [
        {"id": "camera1", "category": "camera", "x": 1.7, "z": 1.5, "params": lens} | level,
        {"id": "lidar1", "category": "lidar", "x": 1.0, "z": 1.9, "params": {"channel": 64}} | level,
    ]
    (tmp_path / "vehicle.json").write_text(json.dumps({"schema": "vehicle", "sensors": sensors}))
    assert run("import", "vehicle.json", "-o", "rig.yaml")[0] == 0
    assert run("simulate", "drive", "--rig", "rig.yaml", "--knock", "camera1", 1.5, "--frames", 6)[0] == 0
    status, out, _ = run("calibrate", "drive", "--json", "--report", "report.html")
    (tmp_path / "results.json").write_text(out)
    assert status == 0 and "calibrate drive" in (tmp_path / "report.html").read_text()
    assert run("export", "results.json", "--to", "simone", "--base", "vehicle.json", "-o", "corrected.json")[0] == 0
    assert run("import", "corrected.json", "-o", "corrected.yaml")[0] == 0
    nominal, corrected = (
        rig.hint("lidar1", camera_key("camera1")) for rig in map(read_rig, ("rig.yaml", "corrected.yaml"))
    )
    [truth] = json.loads((tmp_path / "drive/truth.json").read_text())["results"]
    degrees, metres = distance(corrected, np.array(truth["extrinsic"]))
    assert degrees < 0.2 and metres < 0.05 and distance(nominal, corrected)[0] > 1.3
