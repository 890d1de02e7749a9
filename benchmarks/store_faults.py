"""Kill a real CFSU during its writes, or fill its disk, and check that nothing acknowledged is lost.

python benchmarks/store_faults.py --kills 200
unshare -rm sh -c 'd=$(mktemp -d); mount -t tmpfs -o size=1m tmpfs $d; python benchmarks/store_faults.py --fill $d'
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from cfsu_faults import kill_during_writes
from ros_system import System
from stored_results import RIG, result

from calib_msgs.srv import GetResult, StoreResults
from multi_sensor_calib.formats.rig_file import rig_text
from multi_sensor_calib.nodes import names
from multi_sensor_calib.nodes.convert import result_msg
from multi_sensor_calib.store.store import Store

LARGEST_DISK = 16 << 20  # so that a slip never fills a real one


def fill(ros: System, folder: Path) -> None:
    def store(namespace: str) -> StoreResults.Response:
        return ros.call(StoreResults, f"{namespace}/{names.STORE_RESULTS}", results=[result_msg(result())], apply=True)

    ballast = folder / "ballast"
    ballast.write_bytes(bytes(65536))
    node = ros.start("cfsu", "first", store=folder)
    acknowledged = []
    while not (reply := store("first")).error.code:
        acknowledged.append(reply.receipts[0].result_id)
    print(f"after {len(acknowledged)} writes: {reply.error.code}: {reply.error.message}")
    ros.kill(node)

    rig_file = ros.folder / "rig.yaml"
    rig_file.write_text(rig_text(RIG))
    ros.start("cfsu", "second", store=folder, rig=rig_file)
    in_force = ros.call(GetResult, f"second/{names.GET_RESULT}", cam_id="front", lidar_id="top")
    assert in_force.result_id == acknowledged[-1] and store("second").error.code == "storage"
    assert set(acknowledged) <= {record.result_id for record in Store(folder).history()}
    assert not Store(folder).problems(whole_history=True)
    ballast.unlink()
    assert store("second").receipts[0].applied
    print("restarted on the full disk, it served every acknowledged write, and wrote again once there was room")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--fill", type=Path, metavar="DIR", help="instead, fill this small file system")
    arguments = parser.parse_args()
    if arguments.fill and shutil.disk_usage(arguments.fill).total > LARGEST_DISK:
        parser.error(f"--fill needs a file system of at most {LARGEST_DISK >> 20} MiB")
    with tempfile.TemporaryDirectory() as scratch:
        ros = System(scratch)
        try:
            if arguments.fill:
                fill(ros, Path(tempfile.mkdtemp(dir=arguments.fill)))
            else:
                writes, cut_short = kill_during_writes(ros, Path(scratch, "store"), arguments.kills)
                print(f"{arguments.kills} kills, {cut_short} with writes under way: all {writes} acknowledged survived")
        finally:
            ros.close()


if __name__ == "__main__":
    main()
