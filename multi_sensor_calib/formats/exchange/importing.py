"""Merges several tools' files into one rig."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...model.errors import InputError, require, within
from ...model.overlay import overlaid_rig
from ...model.pose import poses_from
from ...model.rig import AnySensor, Camera, Rig
from ...model.tf_frames import optical_pose
from ..documents import decode_text
from ..frame_tree import VEHICLE_FRAME, Link, linked_frames, vehicle_frame
from ..rig_file import parse_rig
from .guesses import ExchangeContext
from .source import SourceFile
from .table import IMPORTERS


def import_rig(files: Sequence[tuple[str, Path]], context: ExchangeContext) -> Rig:
    """Return the rig that the files describe together. Later files add to the earlier ones.

    Each path comes with a new id for the file's one camera, or with "" to keep the file's own ids.
    """
    rig = Rig({}, {})
    links: list[Link] = []
    intrinsics_paths: dict[str, Path] = {}
    for camera_id, path in files:
        with within(path):
            file_rig, file_links = _read(SourceFile.read(path), context)
            if camera_id:
                file_rig, file_links = _rename_camera(file_rig, file_links, camera_id)
            else:
                _check_intrinsics_agree(rig, file_rig, intrinsics_paths)
        intrinsics_paths |= {name: path for name, camera in file_rig.cameras.items() if camera.intrinsics}
        rig = rig.updated(overlaid_rig(rig, file_rig))
        links += file_links
    require(rig.cameras or rig.lidars, "the files describe no camera and no LiDAR")
    rig = _with_mounts_from_links(rig, links, context)
    without_intrinsics = ", ".join(name for name, camera in rig.cameras.items() if not camera.intrinsics)
    if without_intrinsics:
        context.note(
            f"no intrinsics for {without_intrinsics}: add them as ID=FILE, or let a bag's CameraInfo give them"
        )
    if not rig.lidars:
        context.note("there is no LiDAR: add one under `lidars`, or let a bag give it")
    return rig


def _read(source: SourceFile, context: ExchangeContext) -> tuple[Rig, list[Link]]:
    for importer in IMPORTERS.values():
        if importer.recognises(source):
            sensors = importer.read(source, context)
            for name, camera in sensors.cameras.items():
                is_usable = camera.intrinsics is None or camera.intrinsics.is_calibrated
                require(is_usable, f"the matrix of {name!r} is all zeros: the camera is uncalibrated")
            return Rig(sensors.cameras, sensors.lidars, vehicle_id=sensors.vehicle_id), list(sensors.links)
    if source.document.keys() & {"cameras", "lidars"}:
        return parse_rig(source.content), []
    decode_text(source.content)  # if the file is not UTF-8, that is the likelier cause
    raise InputError(f"it is neither a rig.yaml nor one of: {', '.join(IMPORTERS)}")


def _check_intrinsics_agree(earlier: Rig, later: Rig, earlier_paths: dict[str, Path]) -> None:
    """Refuse two different cameras of one name, which tools with a default camera name produce."""
    for name, camera in later.cameras.items():
        known = earlier.cameras[name].intrinsics if name in earlier.cameras else None
        if known and camera.intrinsics and not known.matches(camera.intrinsics):
            raise InputError(f"{earlier_paths[name]} has other intrinsics for {name!r}: name each camera, as ID=FILE")


def _rename_camera(rig: Rig, links: list[Link], camera_id: str) -> tuple[Rig, list[Link]]:
    require(len(rig.cameras) == 1, f"{camera_id}= needs a file with one camera, and this has {len(rig.cameras)}")
    [(old_id, camera)] = rig.cameras.items()

    def rename(frame: str) -> str:
        return camera_id if frame == old_id else frame

    links = [Link(rename(link.parent), rename(link.child), link.pose) for link in links]
    return replace(rig, cameras={camera_id: camera}), links


def _with_mounts_from_links(rig: Rig, links: list[Link], context: ExchangeContext) -> Rig:
    """Return the rig with a mount for each sensor that the links connect to the vehicle frame.

    All mounts must share one frame: that of the rig's existing mounts, or else that of the first linked sensor's tree.
    """
    sensors = [(sensor.frame or name, sensor) for name, sensor in (*rig.lidars.items(), *rig.cameras.items())]
    linked = linked_frames(links)
    first_linked = next((frame for frame, _ in sensors if frame in linked), None)
    if first_linked is None:
        return rig
    known_mounts = [Link(VEHICLE_FRAME, frame, sensor.mount) for frame, sensor in sensors if sensor.mount is not None]
    if known_mounts:
        poses = poses_from([*links, *known_mounts], VEHICLE_FRAME)
    else:
        origin = vehicle_frame(links, first_linked)
        poses = poses_from(links, origin)
        context.note(f"the mounts are in the frame of {origin}")

    def with_mount(name: str, sensor: AnySensor) -> AnySensor:
        if sensor.mount is not None:
            return sensor
        frame = sensor.frame or name
        if frame in linked and frame not in poses:
            context.note(f"{name!r} has no mount, since no transform joins it to the others")
        mount = poses.get(frame)
        if mount is not None and isinstance(sensor, Camera) and sensor.frame:  # the links place a TF frame
            mount = optical_pose(sensor, mount)
        return replace(sensor, mount=mount)

    cameras = {name: with_mount(name, camera) for name, camera in rig.cameras.items()}
    lidars = {name: with_mount(name, lidar) for name, lidar in rig.lidars.items()}
    return replace(rig, cameras=cameras, lidars=lidars)
