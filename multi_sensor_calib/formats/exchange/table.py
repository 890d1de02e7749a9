"""Every format that is imported or exported."""

from collections.abc import Callable
from typing import NamedTuple

from . import (
    apollo,
    autoware,
    kalibr,
    kitti,
    metacar,
    nuscenes,
    opencalib,
    opencv,
    ros_camera,
    ros_frames,
    simone_struct,
    simone_vehicle,
)
from .guesses import Context
from .job import Files, Job
from .source import Findings, Source


class Reader(NamedTuple):
    recognises: Callable[[Source], bool]
    read: Callable[[Source, Context], Findings]


class Writer(NamedTuple):
    write: Callable[[Job], Files]
    takes_base: bool


def _write_simone(job: Job) -> Files:
    return simone_vehicle.write(job, job.base) if job.base and not job.base.is_binary else simone_struct.write(job)


# The first that recognises a file reads it. Those that are neither JSON, YAML nor XML come first.
READERS = {
    name: Reader(module.recognises, module.read)
    for name, module in {
        "SimOne struct": simone_struct,
        "KITTI": kitti,
        "SimOne vehicle": simone_vehicle,
        "MetaCar": metacar,
        "nuScenes": nuscenes,
        "OpenCalib": opencalib,
        "Kalibr": kalibr,
        "Autoware": autoware,
        "Apollo": apollo,
        "ROS camera_info": ros_camera,
        "OpenCV FileStorage": opencv,
    }.items()
}
WRITERS = {
    "launch": Writer(ros_frames.write_launch, takes_base=False),
    "urdf": Writer(ros_frames.write_urdf, takes_base=False),
    "autoware": Writer(autoware.write, takes_base=True),
    "apollo": Writer(apollo.write, takes_base=False),
    "kitti": Writer(kitti.write, takes_base=True),
    "simone": Writer(_write_simone, takes_base=True),
    "metacar": Writer(metacar.write, takes_base=True),
}
