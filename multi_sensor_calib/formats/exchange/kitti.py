"""Reads and writes KITTI's calibration files.

Camera n sees the LiDAR point p at the pixel `P_n · R0_rect · Tr_velo_to_cam · p`. `Tr_velo_to_cam` maps into the
reference frame, which is that of camera 0 before rectification.
"""

import re

import numpy as np

from ...model.errors import require
from ...model.lens import Intrinsics
from ...model.lens_keys import require_whole_lens
from ...model.pose import checked_pose, inverse, rigid
from ...model.rig import Camera, Lidar
from ..documents import decode_text
from ..frame_tree import Link
from ..values import required, to_array
from .guesses import ExchangeContext
from .job import ExportedSensor, ExportJob, Files
from .source import ImportedSensors, SourceFile

LIDAR_ID = "velodyne"
BEAMS = 64
CAMERA_NUMBERS = range(4)
RAW_FILES = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")
_LEFT_COLOUR_CAMERA = 2
_REFERENCE_FRAME = "unrectified camera 0"
# The object, tracking, odometry and raw data sets spell these keys differently.
_RECTIFICATION_KEYS = ("R0_rect", "R_rect", "R_rect_00")
_EXTRINSIC_KEYS = ("Tr_velo_to_cam", "Tr_velo_cam", "Tr")
Table = dict[str, str]  # the rest of each line, by its key


def recognises(source: SourceFile) -> bool:
    start = source.content[:1000].decode("utf-8-sig", "replace")
    return bool(re.search(r"^\s*(P[0-3]:|P_rect_0[0-3]:|calib_time:)", start, re.MULTILINE))


def parse(content: bytes) -> Table:
    table = {}
    for line in decode_text(content).splitlines():
        words = line.replace(":", " ", 1).split(maxsplit=1)
        if len(words) == 2:
            table[words[0]] = words[1]
    return table


def read(source: SourceFile, context: ExchangeContext) -> ImportedSensors:
    table = parse(source.content)
    # Only its name tells calib_imu_to_velo.txt from calib_velo_to_cam.txt.
    if "imu" in source.path.stem.lower() and "R" in table:
        return ImportedSensors(links=[Link("imu", LIDAR_ID, inverse(_read_extrinsic(table)))])
    cameras = {}
    links = []
    for n in CAMERA_NUMBERS:
        if f"P{n}" in table or f"P_rect_0{n}" in table:
            intrinsics, T_camera_reference = _read_camera(table, n, _read_resolution(table, n, context))
            cameras[f"cam{n}"] = Camera(intrinsics)
            links.append(Link(_REFERENCE_FRAME, f"cam{n}", inverse(T_camera_reference)))
    if cameras and not table.keys() & {"R", *_EXTRINSIC_KEYS}:
        return ImportedSensors(cameras, links=links)
    lidar_link = Link(LIDAR_ID, _REFERENCE_FRAME, inverse(_read_extrinsic(table)))
    return ImportedSensors(cameras, {LIDAR_ID: Lidar(beam=BEAMS)}, [lidar_link, *links])


def mounted_camera(table: Table, n: int, resolution: tuple[int, int]) -> Camera:
    """Return camera n, with its mount in the LiDAR's frame."""
    intrinsics, T_camera_reference = _read_camera(table, n, resolution)
    mount = inverse(T_camera_reference @ _read_extrinsic(table))
    return Camera(intrinsics, mount=mount, readout_time=0.0)  # KITTI's cameras have global shutters


def write(job: ExportJob) -> Files:
    cameras = job.cameras("KITTI")
    if job.base:
        require(len(cameras) == 1, "KITTI has one transform for all its cameras: choose a camera with --sensor")
        return {job.base.path.name: _corrected_text(job.base, cameras[0], job).encode()}
    files = {}
    for camera in cameras:
        files[f"{camera.id}.txt"] = _new_text(camera, job.pinhole_intrinsics(camera, "KITTI")).encode()
    return files


def _new_text(camera: ExportedSensor, intrinsics: Intrinsics) -> str:
    """Return a file for one camera. Readers expect all seven lines, so all four projections are this camera's."""
    matrices = {f"P{n}": intrinsics.matrix @ np.eye(3, 4) for n in CAMERA_NUMBERS}
    matrices["R0_rect"] = np.eye(3) if intrinsics.rectification is None else intrinsics.rectification
    matrices["Tr_velo_to_cam"] = inverse(camera.pose)[:3]
    matrices["Tr_imu_to_velo"] = np.eye(3, 4)
    return "".join(f"{key}: {_format_matrix(matrix)}\n" for key, matrix in matrices.items())


def _corrected_text(base: SourceFile, camera: ExportedSensor, job: ExportJob) -> str:
    """Return the user's file with only the LiDAR's extrinsic replaced, and the camera's P if its intrinsics are new."""
    table = parse(base.content)
    key = next((key for key in _EXTRINSIC_KEYS if key in table), None)
    require(key, "--base must have both the cameras and Tr_velo_to_cam, like the object benchmark's files")
    numbered = re.fullmatch(r"(?:cam|camera|image)_?0?([0-3])", camera.id)
    n = int(numbered[1]) if numbered else _LEFT_COLOUR_CAMERA
    job.context.note(f"{key} is set so that P{n} is {camera.id!r}; the other cameras move with it")
    calibrated = camera.required_intrinsics()
    in_base, T_camera_reference = _read_camera(table, n, calibrated.resolution)
    text = base.text
    if camera.has_new_intrinsics:
        projection = np.linalg.solve(in_base.matrix, _read_matrix(table, (3, 4), f"P{n}"))
        text = _with_line(text, f"P{n}", job.pinhole_intrinsics(camera, "KITTI").matrix @ projection)
    else:
        same_matrix = np.allclose(in_base.matrix, calibrated.matrix, atol=0.01)
        require(same_matrix, f"P{n} of --base is not the matrix that {camera.id!r} was calibrated with")
    return _with_line(text, str(key), inverse(camera.rectified_pose @ T_camera_reference)[:3])


def _with_line(text: str, key: str, matrix: np.ndarray) -> str:
    values = _format_matrix(matrix)
    return re.sub(rf"^([ \t]*{key}[: \t]+)[^\r\n]*", lambda line: line[1] + values, text, flags=re.MULTILINE)


def _read_resolution(table: Table, n: int, context: ExchangeContext) -> tuple[int, int]:
    if f"S_0{n}" in table and context.assumed.get("images") == "raw":
        return _parse_size(table[f"S_0{n}"])
    if f"S_rect_0{n}" in table:
        return _parse_size(table[f"S_rect_0{n}"])
    return _parse_size(context.guess("kitti_resolution").replace("x", " "))


def _read_camera(table: Table, n: int, resolution: tuple[int, int]) -> tuple[Intrinsics, np.ndarray]:
    """Return camera n's intrinsics and T_camera_reference. The resolution tells whether its images are rectified."""
    has_raw_size = f"S_0{n}" in table and resolution == _parse_size(table[f"S_0{n}"])
    if has_raw_size and resolution != _parse_size(required(table, f"S_rect_0{n}")):
        matrix = _read_matrix(table, (3, 3), f"K_0{n}")
        distortion = _read_matrix(table, (5,), f"D_0{n}")
        return Intrinsics(resolution, matrix, tuple(distortion)), _read_pose(table, f"R_0{n}", f"T_0{n}")
    projection = _read_matrix(table, (3, 4), f"P{n}", f"P_rect_0{n}")
    intrinsics = Intrinsics(resolution, projection[:, :3])
    # In the odometry files, Tr already includes the rectifying rotation.
    rotation = np.eye(3) if "Tr" in table else _read_matrix(table, (3, 3), *_RECTIFICATION_KEYS)
    require_whole_lens(table, intrinsics)
    baseline = np.linalg.solve(intrinsics.matrix, projection[:, 3])
    return intrinsics, checked_pose(rigid(rotation, baseline), _RECTIFICATION_KEYS[0])


def _read_extrinsic(table: Table) -> np.ndarray:
    """Return T_reference_lidar; or, from calib_imu_to_velo.txt, T_lidar_imu."""
    if "R" in table:
        return _read_pose(table, "R", "T")
    top_rows = _read_matrix(table, (3, 4), *_EXTRINSIC_KEYS)
    return checked_pose(np.vstack([top_rows, [0, 0, 0, 1]]), _EXTRINSIC_KEYS[0])


def _read_pose(table: Table, rotation_key: str, translation_key: str) -> np.ndarray:
    rotation = _read_matrix(table, (3, 3), rotation_key)
    translation = _read_matrix(table, (3,), translation_key)
    return checked_pose(rigid(rotation, translation), rotation_key)


def _read_matrix(table: Table, shape: tuple[int, ...], *keys: str) -> np.ndarray:
    return to_array(required(table, *keys), shape, keys[0])


def _parse_size(text: str) -> tuple[int, int]:
    width, height = to_array(text, (2,), "an image's size")
    return int(width), int(height)


def _format_matrix(matrix: np.ndarray) -> str:
    return " ".join(f"{value:.12e}" for value in matrix.ravel())
