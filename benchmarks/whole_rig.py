"""Six cameras and three LiDARs in simulation: the joint result against chained pairs, from the same measurements.

    python benchmarks/whole_rig.py [--first-seed 1000] [--runs 3] [--frames 5]

Pairs are chained as one would by hand: each sensor through the LiDAR that gives it the tightest bounds.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

from multi_sensor_calib import Lidar, Rig
from multi_sensor_calib.model.bounds import bounds_95
from multi_sensor_calib.model.keys import CAMERA, LIDAR, SensorKey, lidar_key
from multi_sensor_calib.model.pose import distance
from multi_sensor_calib.model.relate import Relation
from multi_sensor_calib.simulation import demo_rig, simulate
from multi_sensor_calib.simulation.demo_rig import body_mount, camera_mount
from multi_sensor_calib.solve.estimate import silent
from multi_sensor_calib.solve.frontend.sensor_data import SensorData
from multi_sensor_calib.solve.methods.pairs import PairMeasurer
from multi_sensor_calib.solve.methods.rig import Estimates, solve_rig
from multi_sensor_calib.solve.options import SolverOptions


def surround_rig() -> Rig:
    cameras = {}
    for yaw in range(0, 360, 60):
        place = 1 + 0.9 * np.cos(np.radians(yaw)), 0.6 * np.sin(np.radians(yaw)), 1.6
        cameras[f"camera{yaw}"] = replace(demo_rig().cameras["front"], mount=camera_mount(place, (0, 3, yaw)))
    lidars = {
        "top": Lidar(32, mount=body_mount((1, 0, 2.0))),
        "left": Lidar(32, mount=body_mount((1.6, 0.7, 1.8), (-8, 0, 40))),
        "right": Lidar(32, mount=body_mount((1.6, -0.7, 1.8), (8, 0, -40))),
    }
    return Rig(cameras, lidars)


def chained(estimates: Estimates, root: SensorKey) -> dict[SensorKey, Relation]:
    best = {root: Relation(np.eye(4), np.zeros((6, 6)))}
    for (parent, child), estimate in estimates.items():
        if parent in best and not estimate.reason and (parent == root or child.is_camera):
            chain = best[parent].then(Relation(estimate.pose, estimate.covariance))
            if child not in best or np.prod(chain.bounds) < np.prod(best[child].bounds):
                best[child] = chain
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--frames", type=int, default=5)
    arguments = parser.parse_args()
    rows: dict[str, list[tuple[float, ...]]] = {CAMERA: [], LIDAR: []}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.runs):
        simulation, start = simulate(surround_rig(), seed, arguments.frames), time.process_time()
        data = SensorData(simulation.rig, simulation.frames)
        pairs = PairMeasurer(data, SolverOptions(), silent)
        pairs.measure_lidars()
        pairs.measure_cameras()
        chains, solved = chained(pairs.estimates, lidar_key(simulation.rig.root)), solve_rig(data, pairs.estimates)
        for key in list(chains)[1:]:
            joint = solved[key]
            errors = (distance(pose, simulation.truth[key.id]) for pose in (chains[key].pose, joint.pose))
            rows[key.type].append((*next(errors), *next(errors), *bounds_95(joint.covariance)))
            print(*(f"{key}: {warning}\n" for warning in joint.warnings), end="")
        edges = sum(not estimate.reason for estimate in pairs.estimates.values())
        print(f"{seed}: {len(chains) - 1} sensors, {edges} edges, {time.process_time() - start:.0f} s", flush=True)
    for label, kind in (("cameras", CAMERA), ("LiDARs", LIDAR)):
        chain, joint, bounds = np.hsplit(np.array(rows[kind]) * np.tile([1, 1000], 3), 3)
        print(f"{len(joint)} {label}, RMS error")
        for name, errors in (("chained", chain), ("joint", joint)):
            print("  {:8} {:.4f}° {:.1f} mm".format(name, *np.sqrt((errors**2).mean(0))))
        print("  joint is closer for {} rotations and {} positions".format(*(joint < chain).sum(0)))
        print("  its bounds hold for {} rotations and {} positions".format(*(joint <= bounds).sum(0)))


if __name__ == "__main__":
    main()
