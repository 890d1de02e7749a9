"""Images from files and messages, as 8-bit RGB or grey."""

import struct
from pathlib import Path

import cv2
import numpy as np

from ..model.data import Image
from ..model.errors import InputError, require, within
from ..model.lens import MAX_PIXELS
from .documents import read_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
MAX_IMAGE_BYTES = 512 << 20
NARROW_LEVELS = 64  # a 16-bit image with fewer 8-bit levels than this, as from a thermal camera, is stretched
_JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
# OpenCV names a Bayer pattern by its second row, from the second column; ROS by its corner.
_BAYER = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
# By ROS encoding, less its bit depth: the values a pixel, and OpenCV's conversion.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "mono": (1, None),
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    **{f"bayer_{ours}": (1, getattr(cv2, f"COLOR_Bayer{theirs}2RGB")) for ours, theirs in _BAYER.items()},
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
_OPENCV_LAYOUTS = {1: "mono", 3: "bgr", 4: "bgra"}
ENCODINGS = {f"{name}{bits}": (name, bits) for name, (n, _) in _LAYOUTS.items() if n != 2 for bits in (8, 16)}
ENCODINGS |= {f"{bits}uc{n}": (name, bits) for n, name in _OPENCV_LAYOUTS.items() for bits in (8, 16)}
ENCODINGS |= {"uyvy": ("uyvy", 8), "yuv422": ("uyvy", 8), "yuyv": ("yuyv", 8), "yuv422_yuy2": ("yuyv", 8)}
ENCODINGS |= {"nv12": ("mono", 8), "nv21": ("mono", 8), "nv24": ("mono", 8)}  # their first plane is the grey image


def read_image(path: Path, stamp_ns: int | None = None) -> Image:
    with within(path):
        return Image(decompressed(np.frombuffer(read_bytes(path, MAX_IMAGE_BYTES), np.uint8)), stamp_ns)


def write_image(stem: Path, image: Image) -> None:
    pixels = image.pixels if image.pixels.ndim == 2 else cv2.cvtColor(image.pixels, cv2.COLOR_RGB2BGR)
    Path(f"{stem}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())


def decompressed(data: np.ndarray, encoding: str = "") -> np.ndarray:
    """The pixels as stored: an EXIF turn is ignored, since the intrinsics describe the sensor's own rows.

    `encoding` is that of the compressed pixels, where it is not OpenCV's grey or BGR.
    """
    if size := _declared_size(data):
        _check_size(*size)
    try:
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    require(pixels is not None, "not an image that can be read, such as a JPEG or PNG, or it is damaged")
    _check_size(pixels.shape[1], pixels.shape[0])
    channels = 1 if pixels.ndim == 2 else pixels.shape[2]
    require(channels in _OPENCV_LAYOUTS, f"an image of {channels} channels is neither grey nor colour")
    layout = ENCODINGS.get(encoding, ("", 0))[0]
    return _converted(pixels, layout if layout and _LAYOUTS[layout][0] == channels else _OPENCV_LAYOUTS[channels])


def unpacked(data: np.ndarray, encoding: str, size: tuple[int, int], step: int, big_endian: bool) -> np.ndarray:
    """The pixels of raw rows, `step` bytes apart."""
    if encoding.lower() not in ENCODINGS:
        raise InputError(f"the encoding {encoding!r} is not mono, RGB, BGR, Bayer or YUV at 8 or 16 bits")
    (layout, bits), (width, height) = ENCODINGS[encoding.lower()], size
    _check_size(width, height)
    channels, depth = _LAYOUTS[layout][0], bits // 8
    require(channels != 2 or width % 2 == 0, "a YUV 4:2:2 image must have an even width")
    row = width * channels * depth
    step = max(step, row)  # some drivers give it in pixels, or leave it zero
    require(len(data) >= step * (height - 1) + row, f"{len(data):,} bytes are too few for {width}×{height} {encoding}")
    dtype = f"{'>' if big_endian else '<'}u{depth}"
    pixels: np.ndarray = np.ndarray((height, width, channels), dtype, data, 0, (step, channels * depth, depth))
    return _converted(pixels[..., 0] if channels == 1 else pixels, layout)


def _declared_size(data: np.ndarray) -> tuple[int, int] | None:
    """Of a PNG or JPEG, which can be small and still expand to gigabytes."""
    head = data[: 1 << 20].tobytes()
    if head.startswith(b"\x89PNG") and len(head) >= 24:
        return struct.unpack_from(">II", head, 16)
    at = 2 if head.startswith(b"\xff\xd8") else len(head)
    while at + 9 <= len(head) and head[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", head, at + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return width, height
        at += 2 + length
    return None


def _check_size(width: int, height: int) -> None:
    require(min(width, height) > 1, f"the image is empty: {width}×{height}")
    require(width * height <= MAX_PIXELS, f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _converted(pixels: np.ndarray, layout: str) -> np.ndarray:
    channels, conversion = _LAYOUTS[layout]
    if channels == 4 and pixels.itemsize > 1:  # an opaque alpha would hide how many bits the colours use
        return _converted(pixels[..., :3], layout[:3])
    pixels = np.ascontiguousarray(pixels if pixels.dtype == np.uint8 else _eight_bits(pixels))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Cameras put 10, 12 or 14 bits into 16, so the top eight of those in use are kept."""
    if pixels.dtype.kind == "u":
        low, high = int(pixels.min()), int(pixels.max())
        shift = max(high.bit_length() - 8, 0)
        if not shift or (high - low) >> shift >= NARROW_LEVELS:
            return (pixels >> shift).astype(np.uint8)
    return cv2.normalize(np.nan_to_num(pixels.astype(np.float32)), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
