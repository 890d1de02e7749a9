"""Decodes the images of files and messages to 8-bit RGB or grey."""

import struct
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..model.data import Image
from ..model.errors import InputError, require, within
from ..model.lens import MAX_PIXELS
from .documents import read_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
MAX_IMAGE_BYTES = 512 << 20
MIN_GREY_LEVELS = 64  # a 16-bit image that would keep fewer 8-bit levels, as from a thermal camera, is stretched
_JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)


class _PixelFormat(NamedTuple):
    channels: int
    conversion: int | None  # OpenCV's code for converting to RGB; None if it is grey or RGB already


_PIXEL_FORMATS = {
    "mono": _PixelFormat(1, None),
    "rgb": _PixelFormat(3, None),
    "bgr": _PixelFormat(3, cv2.COLOR_BGR2RGB),
    "rgba": _PixelFormat(4, cv2.COLOR_RGBA2RGB),
    "bgra": _PixelFormat(4, cv2.COLOR_BGRA2RGB),
    # ROS names a Bayer pattern from its corner, and OpenCV from its second row and second column.
    "bayer_rggb": _PixelFormat(1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": _PixelFormat(1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": _PixelFormat(1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": _PixelFormat(1, cv2.COLOR_BayerGB2RGB),
    "uyvy": _PixelFormat(2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": _PixelFormat(2, cv2.COLOR_YUV2RGB_YUY2),
}
_YUV_FORMATS = ("uyvy", "yuyv")
_OPENCV_FORMATS = {1: "mono", 3: "bgr", 4: "bgra"}  # by number of channels
# The pixel format and the bit depth of each ROS encoding.
ENCODINGS = {
    **{f"{name}{bits}": (name, bits) for name in _PIXEL_FORMATS if name not in _YUV_FORMATS for bits in (8, 16)},
    **{f"{bits}uc{channels}": (name, bits) for channels, name in _OPENCV_FORMATS.items() for bits in (8, 16)},
    **dict.fromkeys(("uyvy", "yuv422"), ("uyvy", 8)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), ("yuyv", 8)),
    **dict.fromkeys(("nv12", "nv21", "nv24"), ("mono", 8)),  # their first plane is the grey image
}


def read_image(path: Path, stamp_ns: int | None = None) -> Image:
    with within(path):
        data = np.frombuffer(read_bytes(path, MAX_IMAGE_BYTES), np.uint8)
        return Image(decode_compressed(data), stamp_ns)


def write_image(stem: Path, image: Image) -> None:
    pixels = image.pixels if image.pixels.ndim == 2 else cv2.cvtColor(image.pixels, cv2.COLOR_RGB2BGR)
    _, png = cv2.imencode(".png", pixels)
    Path(f"{stem}.png").write_bytes(png.tobytes())


def decode_compressed(data: np.ndarray, encoding: str = "") -> np.ndarray:
    """Return the pixels of an image file's bytes. EXIF rotation is ignored: the intrinsics describe the stored rows.

    `encoding` is the ROS encoding of the compressed pixels, where they are not OpenCV's grey or BGR.
    """
    declared = _declared_resolution(data)
    if declared:
        _check_resolution(*declared)
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    require(pixels is not None, "not an image that can be read, such as a JPEG or PNG, or it is damaged")
    _check_resolution(pixels.shape[1], pixels.shape[0])
    channels = 1 if pixels.ndim == 2 else pixels.shape[2]
    require(channels in _OPENCV_FORMATS, f"an image of {channels} channels is neither grey nor colour")
    if encoding in ENCODINGS:
        format_name, _ = ENCODINGS[encoding]
        if _PIXEL_FORMATS[format_name].channels == channels:
            return _to_rgb_or_grey(pixels, format_name)
    return _to_rgb_or_grey(pixels, _OPENCV_FORMATS[channels])


def decode_raw(data: np.ndarray, encoding: str, resolution: tuple[int, int], step: int, big_endian: bool) -> np.ndarray:
    """Return the pixels of uncompressed rows that lie `step` bytes apart."""
    if encoding.lower() not in ENCODINGS:
        raise InputError(f"the encoding {encoding!r} is not mono, RGB, BGR, Bayer or YUV at 8 or 16 bits")
    format_name, bits = ENCODINGS[encoding.lower()]
    width, height = resolution
    _check_resolution(width, height)
    require(format_name not in _YUV_FORMATS or width % 2 == 0, "a YUV 4:2:2 image must have an even width")
    channels = _PIXEL_FORMATS[format_name].channels
    value_size = bits // 8
    row_size = width * channels * value_size
    step = max(step, row_size)  # some drivers give it in pixels, or leave it zero
    size = step * (height - 1) + row_size
    require(len(data) >= size, f"{len(data):,} bytes are too few for {width}×{height} {encoding}")
    byte_order = ">" if big_endian else "<"
    strides = step, channels * value_size, value_size
    pixels: np.ndarray = np.ndarray((height, width, channels), f"{byte_order}u{value_size}", data, strides=strides)
    if channels == 1:
        pixels = pixels[..., 0]
    return _to_rgb_or_grey(pixels, format_name)


def _declared_resolution(data: np.ndarray) -> tuple[int, int] | None:
    """Return the width and height in the header of a PNG or JPEG, which can be small and still expand to gigabytes."""
    head = data[: 1 << 20].tobytes()
    if head.startswith(b"\x89PNG") and len(head) >= 24:
        return struct.unpack_from(">II", head, 16)
    if not head.startswith(b"\xff\xd8"):
        return None
    offset = 2
    while offset + 9 <= len(head) and head[offset] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", head, offset + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return width, height
        offset += 2 + length
    return None


def _check_resolution(width: int, height: int) -> None:
    require(min(width, height) > 1, f"the image is empty: {width}×{height}")
    require(width * height <= MAX_PIXELS, f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _to_rgb_or_grey(pixels: np.ndarray, format_name: str) -> np.ndarray:
    channels, conversion = _PIXEL_FORMATS[format_name]
    if channels == 4 and pixels.itemsize > 1:  # an opaque alpha would hide how many bits the colours use
        return _to_rgb_or_grey(pixels[..., :3], format_name.removesuffix("a"))
    if pixels.dtype != np.uint8:
        pixels = _to_eight_bits(pixels)
    pixels = np.ascontiguousarray(pixels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Return the top eight bits in use, since cameras put 10, 12 or 14 bits into 16. A narrow range is stretched."""
    if pixels.dtype.kind == "u":
        low, high = int(pixels.min()), int(pixels.max())
        dropped_bits = max(high.bit_length() - 8, 0)
        if not dropped_bits or (high - low) >> dropped_bits >= MIN_GREY_LEVELS:
            return (pixels >> dropped_bits).astype(np.uint8)
    return cv2.normalize(np.nan_to_num(pixels.astype(np.float32)), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
