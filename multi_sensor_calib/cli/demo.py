"""The `demo` command calibrates a simulated vehicle on live topics, through the real nodes and the TCP bridge."""

import argparse
import os
import random
import socket
import tempfile
import time
from pathlib import Path

from ..formats.replacing import replace_file
from ..model.config import Config
from ..model.errors import ServiceError, require
from ..model.pose import distance
from ..model.records import CameraRecord, LidarRecord
from ..model.result import Result
from ..nodes.processes import Processes, require_ros
from ..wire.client import Client
from .summary import format_results
from .terminal import FAILED, PASSED, tell

PRIVATE_DOMAINS = range(215, 233)  # the top of ROS's range, which vehicles seldom use
PICTURE = Path("multi-sensor-calib-demo.jpg")
START_TIMEOUT_S = 300.0
COLLECT_TIMEOUT_S = 120.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same streets")
    parser.add_argument("--frames", type=int, default=10, metavar="N", help="how many scenes to calibrate on")
    parser.add_argument(
        "--picture", type=Path, default=PICTURE, metavar="FILE", help=f"the scan over the image ({PICTURE})"
    )


def run(arguments: argparse.Namespace) -> int:
    require_ros()
    require(arguments.picture.suffix.lower() in (".jpg", ".jpeg", ".png"), "--picture must end in .jpg or .png")
    require(arguments.picture.parent.is_dir(), f"--picture: there is no folder {arguments.picture.parent}")
    may_write = arguments.picture.name == PICTURE.name or not arguments.picture.exists()
    require(may_write, f"--picture: {arguments.picture} exists, and is left as it is: name a new file")
    require(arguments.seed >= 0 and 1 <= arguments.frames <= 100, "--seed must not be negative; --frames is 1 to 100")
    try:
        result, image, scan = _calibrate_through_nodes(arguments.seed, arguments.frames)
    except ServiceError as error:
        tell(f"error: {error}")
        return FAILED
    print(format_results([result]))
    if result.extrinsic is None:
        return FAILED
    from ..simulation import simulate

    true_extrinsic = simulate(seed=arguments.seed).truth[result.child_id]
    degrees, metres = distance(true_extrinsic, result.extrinsic)
    print(f"\nError against the simulation's truth: {degrees:.3f}° and {100 * metres:.2f} cm")
    _save_picture(arguments.picture, result, image, scan)
    print(f"The scan over the image: {arguments.picture}")
    return PASSED


def _calibrate_through_nodes(seed: int, frames: int) -> tuple[Result, CameraRecord, LidarRecord]:
    """Run the standard's three exchanges, and return the result with the first image and scan."""
    port = _free_port()
    tell("Starting the simulator, CFSU, SDAU, JCU and bridge. The first run also compiles the solver.")
    with tempfile.TemporaryDirectory() as folder, Client(port=port) as client:
        nodes: dict[str, dict[str, object]] = {
            "jcu": {},
            "simulator": {"seed": seed},
            "cfsu": {"store": Path(folder, "store")},
            "sdau": {},
            "bridge": {"port": port, "allow_write": True},
        }
        environment = _isolated_environment(log_folder=folder)
        with Processes(nodes, f"demo_{os.getpid()}", log_level="error", env=environment) as processes:
            config = _wait_for_config(client, processes)
            tell(f"1/3 CFSU: camera {config.child_id!r} against LiDAR {config.lidar_id!r}")
            images, scans = client.get_sensor_data(config, frames, timeout=COLLECT_TIMEOUT_S)
            width, height = images[0].intrinsics.resolution
            tell(f"2/3 SDAU: {len(images)} frames of {width}×{height} pixels and {len(scans[0].scan.points):,} points")
            started = time.monotonic()
            result = client.calibrate(config, images, scans, apply=True).result
            tell(f"3/3 JCU: solved in {time.monotonic() - started:.1f} s, with no guess and no target\n")
    return result, images[0], scans[0]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _isolated_environment(log_folder: str) -> dict[str, str]:
    """Return an environment in which the simulated topics reach neither the network nor a real vehicle's nodes."""
    environment = dict(os.environ)
    environment.pop("ROS_STATIC_PEERS", None)
    environment.pop("ROS_DISCOVERY_SERVER", None)
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    environment["ROS_DOMAIN_ID"] = str(random.choice(PRIVATE_DOMAINS))
    environment["ROS_LOG_DIR"] = log_folder
    return environment


def _wait_for_config(client: Client, processes: Processes) -> Config:
    """Return the configuration that the CFSU creates once the SDAU has discovered the simulator's topics."""
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        processes.restart_dead_nodes()
        try:
            configs = client.get_config()
            if configs and client.get_rig().cameras[configs[0].child_id].intrinsics:
                return configs[0]
        except ServiceError:  # the port opens once the nodes answer
            continue
    raise ServiceError("timeout", f"the nodes did not start within {START_TIMEOUT_S:g} s")


def _save_picture(path: Path, result: Result, image: CameraRecord, scan: LidarRecord) -> None:
    import cv2

    from ..report.overlay import overlay

    assert result.extrinsic is not None
    picture = overlay(image.image.pixels, scan.scan.points, image.intrinsics, result.extrinsic)
    _, encoded = cv2.imencode(path.suffix.lower(), cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    replace_file(path, encoded.tobytes())
