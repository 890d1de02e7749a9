"""LiDAR to LiDAR on seeded random rigs: errors, how often the bounds hold, and what is refused.

    python benchmarks/lidar_pairs.py [--first-seed 1000] [--runs 45] [--rooms]

With --rooms the rigs stand in bare rooms and among regular pillars, and those whose views do not overlap are hopeless.
"""

import argparse
import random
import time

import numpy as np

from multi_sensor_calib import Lidar, Rig, calibrate
from multi_sensor_calib.model.pose import distance, inverse, rigid, rotation_from_xyzw
from multi_sensor_calib.simulation import LidarModel, Scenario, Simulation, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount
from multi_sensor_calib.simulation.room_pairs import LAYOUTS, PATHS, RoomRecording, record_room
from multi_sensor_calib.simulation.rooms import PLAIN_ROOMS

HOPELESS = ("ground", "corridor", "apart")


def drawn(seed: int) -> tuple[str, Simulation]:
    """A third of the rigs move, and a fifth cannot be calibrated."""
    rng = random.Random(seed)
    kind = HOPELESS[seed // 5 % 3] if seed % 5 == 4 else rng.choice(("street", "street", "street", "indoor"))
    layout = "apart" if kind == "apart" else rng.choice(("side", "side", "solid", "sliver", "any"))
    size, yaw = 0.5 if kind == "indoor" else 1.0, rng.uniform(-180, 180)
    place = size * rng.uniform(-2.5, 2.5), size * rng.uniform(-1, 1), size * rng.uniform(0.8, 2.2)
    first, second, turn = {
        "side": ("spinning", "spinning", (rng.uniform(-45, 45), rng.uniform(-20, 20), yaw)),
        "solid": ("spinning", rng.choice(("raster", "rosette")), (0, rng.uniform(0, 10), yaw)),
        "sliver": ("raster", "raster", (0, 0, rng.choice((-1, 1)) * rng.uniform(70, 95))),
        "any": ("spinning", "spinning", (rng.uniform(-180, 180), rng.uniform(-90, 90), yaw)),
        "apart": ("raster", "raster", (0, 0, 180 + rng.uniform(-20, 20))),
    }[layout]
    if first == "raster":
        place = rng.uniform(-0.8, 0) * size, rng.uniform(-0.8, 0.8) * size, place[2]
    scanner = body_mount(place, turn)
    cloud_frame = scanner @ rigid(rotation_from_xyzw([rng.gauss(0, 1) for _ in range(4)]))
    beams = [rng.choice((16, 32, 64)) if pattern == "spinning" else None for pattern in (first, second)]
    lidars = {"a": Lidar(beams[0], mount=body_mount((0, 0, 1.9 * size))), "b": Lidar(beams[1], mount=cloud_frame)}
    timed, top_speed = rng.random() < 0.6, 0.0 if seed % 3 != 1 else 2.0 if kind == "indoor" else 15.0
    models = {
        "a": LidarModel(first, point_times=timed),
        "b": LidarModel(second, (inverse(cloud_frame) @ scanner,), cut_deg=rng.uniform(-180, 180), point_times=timed),
    }
    scenario = Scenario("street" if kind == "apart" else kind, (top_speed / 5, top_speed), lidars=models)
    frames = rng.choice((1, 3, 5))
    words = f"{kind} {layout}, {first} {beams[0] or ''} and {second} {beams[1] or ''}, {frames} frames"
    words += f", moving{', timed' * timed}" * bool(top_speed)
    return words, simulate(Rig({}, lidars), seed, frames, scenario)


def drawn_room(seed: int) -> tuple[str, RoomRecording]:
    rng = random.Random(seed)
    layout, room, path = rng.choice(list(LAYOUTS)), rng.choice(PLAIN_ROOMS), rng.choice(PATHS)
    has_mounts = rng.random() < 0.3
    words = f"{'' if LAYOUTS[layout].overlaps else 'apart, '}{layout}, {room}, {path}{', mounts' * has_mounts}"
    return words, record_room(seed, room, layout, path, has_mounts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=45)
    parser.add_argument("--rooms", action="store_true")
    arguments = parser.parse_args()
    passes, sound, hopeless_passes = [], 0, 0
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.runs):
        if arguments.rooms:
            words, (rig, frames, truth) = drawn_room(seed)
        else:
            words, simulation = drawn(seed)
            rig, frames, truth = simulation.rig, simulation.frames, simulation.truth["b"]
        start = time.process_time()
        [result] = calibrate(rig, frames)
        quality, is_hopeless = result.quality, words.startswith(HOPELESS)
        error = (np.nan, np.nan) if result.estimate is None else distance(result.estimate, truth)
        bounds = quality.rotation_deg or np.nan, quality.translation_m or np.nan
        print(
            f"{seed} {words:68} {error[0]:6.3f}° {1000 * error[1]:5.0f} mm, bounds {bounds[0]:.3f}° "
            f"{1000 * bounds[1]:.0f} mm, {time.process_time() - start:.1f} s  {quality.reason[:40]}",
            flush=True,
        )
        sound += not is_hopeless
        hopeless_passes += is_hopeless and result.passed
        passes += [(*error, *bounds)] if result.passed and not is_hopeless else []
    errors, bounds = np.hsplit(np.array(passes), 2)
    (degrees, metres), worst = np.median(errors, 0), errors.max(0)
    print(f"{len(passes)} of {sound} sound rigs pass; {hopeless_passes} of {arguments.runs - sound} hopeless ones do")
    print(f"median error {degrees:.4f}° and {1000 * metres:.1f} mm; worst {worst[0]:.3f}° and {1000 * worst[1]:.0f} mm")
    print("the bounds hold for {:.0%} of rotations and {:.0%} of positions".format(*(errors <= bounds).mean(0)))


if __name__ == "__main__":
    main()
