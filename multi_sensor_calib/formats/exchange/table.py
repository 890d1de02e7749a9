"""Lists every format that can be imported or exported."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import (
    apollo,
    autoware,
    camodocal,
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
from .guesses import ExchangeContext
from .job import ExportedLenses, ExportJob, Files
from .source import ImportedSensors, SourceFile


class Importer(NamedTuple):
    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile, ExchangeContext], ImportedSensors]


class Exporter(NamedTuple):
    write: Callable[[ExportJob], Files]
    takes_base: bool  # whether it can correct a copy of the tool's own file
    holds_intrinsics: bool = True


def _write_lenses(name: str, job: ExportJob) -> Files:
    return LENS_EXPORTERS[name](job.lenses(name))


def _write_simone(job: ExportJob) -> Files:
    if job.base and not job.base.is_binary:
        return simone_vehicle.write(job, job.base)
    return simone_struct.write(job)


# The first importer that recognises a file reads it. Formats other than JSON, YAML and XML come first, since the
# others parse the file in order to recognise it.
IMPORTERS = {
    name: Importer(module.recognises, module.read)
    for name, module in {
        "SimOne struct": simone_struct,
        "KITTI": kitti,
        "SimOne vehicle": simone_vehicle,
        "MetaCar": metacar,
        "nuScenes": nuscenes,
        "OpenCalib": opencalib,
        "Kalibr": kalibr,
        "camodocal": camodocal,
        "Autoware": autoware,
        "Apollo": apollo,
        "ROS camera_info": ros_camera,
        "OpenCV FileStorage": opencv,
    }.items()
}
LENS_EXPORTERS: dict[str, Callable[[ExportedLenses], Files]] = {
    "ros": ros_camera.write,
    "opencv": opencv.write,
    "kalibr": kalibr.write,
}
EXPORTERS = {
    "launch": Exporter(ros_frames.write_launch, takes_base=False, holds_intrinsics=False),
    "urdf": Exporter(ros_frames.write_urdf, takes_base=False, holds_intrinsics=False),
    "autoware": Exporter(autoware.write, takes_base=True, holds_intrinsics=False),
    "apollo": Exporter(apollo.write, takes_base=False),
    "kitti": Exporter(kitti.write, takes_base=True),
    "simone": Exporter(_write_simone, takes_base=True),
    "metacar": Exporter(metacar.write, takes_base=True),
    **{name: Exporter(partial(_write_lenses, name), takes_base=False) for name in LENS_EXPORTERS},
}
