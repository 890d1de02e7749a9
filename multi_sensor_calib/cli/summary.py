"""Formats results for people, with every convention spelt out."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..model.intrinsics_result import IntrinsicsResult
from ..model.lens import Intrinsics
from ..model.pose import quaternion_xyzw, rpy
from ..model.result import Quality, Result
from ..model.tf_frames import child_frame_label

LABEL_WIDTH = 18
LINE_WIDTH = 110
Rows = Iterator[tuple[str, str]]  # a label and its text


def format_results(results: Sequence[Result]) -> str:
    blocks = []
    for result in results:
        verdict = "PASSED" if result.passed else "FAILED"
        blocks.append(format_block(f"{verdict}  {result.pair.title}", _result_rows(result)))
    passed = sum(result.passed for result in results)
    return "\n\n".join([*blocks, f"{passed} of {len(results)} passed"])


def format_intrinsics_results(results: Sequence[IntrinsicsResult]) -> str:
    blocks = [
        format_block(f"{'PASSED' if result.passed else 'FAILED'}  camera {result.cam_id}", _camera_rows(result))
        for result in results
    ]
    return "\n\n".join([*blocks, f"{sum(result.passed for result in results)} of {len(results)} passed"])


def format_block(heading: str, rows: Iterable[tuple[str, str]]) -> str:
    """Return the heading, and below it each row's label with its text wrapped beside it."""
    lines = [heading]
    for label, text in rows:
        margin = f"  {label}"
        for line in textwrap.wrap(text, LINE_WIDTH - LABEL_WIDTH, break_long_words=False, break_on_hyphens=False):
            lines.append(margin.ljust(LABEL_WIDTH) + line)
            margin = ""
    return "\n".join(lines)


def format_frame_count(count: int) -> str:
    return "1 frame" if count == 1 else f"{count} frames"


def _result_rows(result: Result) -> Rows:
    """Yield a result's rows. A failure shows no pose, so that none can be copied from it."""
    quality = result.quality
    if result.extrinsic is None:
        yield "reason", quality.reason
    else:
        yield from _pose_rows(result, result.extrinsic)
    if quality.has_bounds:
        yield from _bound_rows(quality)
    if result.passed and quality.time_offset_s is not None:
        offset_ms = f"{1000 * quality.time_offset_s:+.1f}"
        if quality.time_offset_bound_s is not None:
            offset_ms += f" ± {1000 * quality.time_offset_bound_s:.1f}"
        yield "time offset", f"{offset_ms} ms, to add to the child's stamps"
    if result.passed and quality.readout_time_s is not None:
        readout_ms = f"{1000 * quality.readout_time_s:.1f} ± {1000 * (quality.readout_time_bound_s or 0):.1f}"
        yield "readout time", f"{readout_ms} ms, from the image's top row to its bottom one"
    if result.passed and result.intrinsics and result.has_new_intrinsics:
        yield from _intrinsics_rows("new intrinsics", result.intrinsics)
        yield "their bounds", f"{quality.intrinsics_bounds}; the pose holds only with these intrinsics"
    if quality.corrected_intrinsics:
        yield from _intrinsics_rows("the data prefers", quality.corrected_intrinsics)
    method = quality.method
    if quality.frames_used:
        method += f", on {format_frame_count(len(quality.frames_used))}"
    yield "method", method
    for assumption in quality.assumptions:
        yield "assumed", assumption
    for warning in quality.warnings:
        yield "warning", warning


def _camera_rows(result: IntrinsicsResult) -> Rows:
    if result.intrinsics is None:
        yield "reason", result.reason
    else:
        yield from _intrinsics_rows("intrinsics", result.intrinsics)
    if result.bounds:
        yield "95% bounds", f"{result.bounds}; {result.projection_deg:.3f}° in projection"
        yield "reprojection", f"{result.reprojection_px:.2f} px RMS, on {format_frame_count(len(result.frames_used))}"
    for warning in result.warnings:
        yield "warning", warning


def _intrinsics_rows(label: str, intrinsics: Intrinsics) -> Rows:
    matrix, coefficients = intrinsics.named_parameters()
    yield label, "  ".join(f"{name} {value:.2f}" for name, value in matrix.items())
    yield "", "  ".join([intrinsics.model, *(f"{name} {value:+.5f}" for name, value in coefficients.items())])


def _bound_rows(quality: Quality) -> Rows:
    yield "95% bounds", f"{quality.rotation_deg:.3f}° and {quality.translation_m:.4f} m"
    if quality.has_own_projection:
        yield "in projection", f"{quality.projection_deg:.3f}°, which is the angle that the tolerance limits"
    if quality.doubts_principal_point:
        yield "lens", "its principal point is in doubt; that turns the camera's frame, and cancels in projection"
    if quality.mount_deviation:
        yield "from its mount", str(quality.mount_deviation)


def _pose_rows(result: Result, pose: np.ndarray) -> Rows:
    child_frame = child_frame_label(result)
    if result.pair.child.is_camera:
        child_frame += " (optical: x right, y down, z forward)"
    angles = _format_components(("roll", "pitch", "yaw"), np.degrees(rpy(pose)), decimals=4)
    yield "parent frame", result.parent_frame or result.parent_id
    yield "child frame", child_frame
    yield "equation", "p_parent = R · p_child + t"
    yield "t (m)", _format_components("xyz", pose[:3, 3], decimals=4)
    yield "R, quaternion", _format_components("xyzw", quaternion_xyzw(pose), decimals=6)
    yield "R, degrees", f"{angles}   R = Rz(yaw)·Ry(pitch)·Rx(roll)"


def _format_components(names: Iterable[str], values: np.ndarray, decimals: int) -> str:
    rounded = values.round(decimals) + 0.0  # adding zero turns -0.0 into 0.0
    return "  ".join(f"{name} {value:+.{decimals}f}" for name, value in zip(names, rounded, strict=True))
