"""Reads scans from PCD and PLY files and from the bare floats of KITTI and nuScenes, and writes them.

The parsers are our own because Open3D, the usual library for these formats, is large and needs libGL, and a capture
folder must open without it. They keep the points' order and no-returns, and say why a damaged file is refused.
"""

import io
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..model.data import Scan
from ..model.errors import InputError, require, within
from .documents import read_bytes
from .points import Columns, PackedField, check_point_count, scan_from_columns, unpack_columns
from .values import convert, get, required, to_array

CLOUD_SUFFIXES = (".pcd.bin", ".pcd", ".ply", ".bin")
MAX_CLOUD_BYTES = 1 << 30
MAX_HEADER_BYTES = 1 << 16
_MAX_VALUES_PER_FIELD = 1 << 16
_PADDING_FIELD = "_"
_PCD_TYPES = {"f4", "f8", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"}
_PLY_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
    **{np.dtype(code).name: code for code in _PCD_TYPES},  # such as float32
}
_PLY_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "<"}


class _HeaderField(NamedTuple):
    name: str
    dtype: str
    length: int = 1  # values per point, of which only the first is read


class _PlyElement(NamedTuple):
    name: str
    length: int
    properties: list[list[str]]  # the words after "property"


def read_cloud(path: Path, stamp_ns: int | None = None) -> Scan:
    with within(path):
        content = read_bytes(path, MAX_CLOUD_BYTES)
        name = path.name.lower()
        if name.endswith(".pcd.bin"):
            return _parse_floats(content, 5, stamp_ns)
        if name.endswith(".bin"):
            return _parse_floats(content, 5 if _is_nuscenes_scan(content) else 4, stamp_ns)
        if name.endswith(".txt"):
            return _parse_kitti_text(content, stamp_ns)
        if name.endswith(".pcd"):
            return parse_pcd(content, stamp_ns)
        return parse_ply(content, stamp_ns)


def write_cloud(stem: Path, scan: Scan) -> None:
    """Write a .bin file if the scan has only points. Otherwise write a .pcd file, with the motion in comments."""
    if scan.point_times is None and scan.velocity is None and scan.deskewed is None:
        scan.points.astype("<f4").tofile(f"{stem}.bin")
        return
    names = ["x", "y", "z", "intensity"]
    table = scan.points
    if scan.point_times is not None:
        names.append("time")
        table = np.column_stack([scan.points, scan.point_times])
    lines = ["# .PCD v0.7"]
    if scan.velocity is not None:
        lines.append("#velocity " + " ".join(map(repr, scan.velocity.tolist())))
    if scan.deskewed is not None:
        lines.append(f"#deskewed {scan.deskewed}")
    lines += [
        "VERSION 0.7",
        "FIELDS " + " ".join(names),
        "SIZE" + " 4" * len(names),
        "TYPE" + " F" * len(names),
        "COUNT" + " 1" * len(names),
        f"WIDTH {len(table)}",
        "HEIGHT 1",
        "VIEWPOINT 0 0 0 1 0 0 0",
        f"POINTS {len(table)}",
        "DATA binary",
    ]
    header = "\n".join(lines) + "\n"
    Path(f"{stem}.pcd").write_bytes(header.encode() + table.astype("<f4").tobytes())


def parse_pcd(content: bytes, stamp_ns: int | None = None) -> Scan:
    lines, body = _split_header(content, "DATA")
    header = {words[0].upper(): words[1:] for words in lines}
    fields = _pcd_fields(header)
    if "POINTS" in header:
        count = get(header, "POINTS", int)
    else:
        count = get(header, "WIDTH", int) * get(header, "HEIGHT", int, 1)
    check_point_count(count)
    readers = {"ascii": _ascii_columns, "binary": _binary_columns, "binary_compressed": _compressed_columns}
    encoding = " ".join(header["DATA"]).lower()
    require(encoding in readers, f"DATA must be one of {', '.join(readers)}")
    scan = scan_from_columns(readers[encoding](body, fields, count), stamp_ns)
    velocity = to_array(header["#VELOCITY"], (6,), "velocity") if "#VELOCITY" in header else None
    deskewed = convert("".join(header["#DESKEWED"]), bool, "deskewed") if "#DESKEWED" in header else None
    return replace(scan, velocity=velocity, deskewed=deskewed)


def parse_ply(content: bytes, stamp_ns: int | None = None) -> Scan:
    lines, body = _split_header(content, "end_header")
    encoding = next((words[1] for words in lines if words[0] == "format" and len(words) > 1), "")
    require(lines[0] == ["ply"] and encoding in _PLY_BYTE_ORDERS, "not a PLY file")
    vertices = next((element for element in _ply_elements(lines) if element.length), None)
    if vertices is None or vertices.name != "vertex":
        raise InputError("the first element must be vertex, and not empty")
    all_scalar = all(len(words) == 2 and words[0] in _PLY_TYPES for words in vertices.properties)
    require(all_scalar, "a vertex's properties must be plain numbers")
    check_point_count(vertices.length)
    byte_order = _PLY_BYTE_ORDERS[encoding]
    fields = [_HeaderField(name, byte_order + _PLY_TYPES[type_name]) for type_name, name in vertices.properties]
    read_columns = _ascii_columns if encoding == "ascii" else _binary_columns
    return scan_from_columns(read_columns(body, fields, vertices.length), stamp_ns)


def _parse_floats(content: bytes, values_per_point: int, stamp_ns: int | None) -> Scan:
    whole_points = len(content) % (4 * values_per_point) == 0
    require(whole_points, f"its size is not a whole number of points of {values_per_point} float32 values")
    table = np.frombuffer(content, "<f4").reshape(-1, values_per_point)
    return Scan(table[:, :4].copy(), stamp_ns)


def _is_nuscenes_scan(content: bytes) -> bool:
    """Return whether every fifth float is a ring number. With four values a point, most would be coordinates."""
    if len(content) % (5 * 4):
        return False
    rings = np.frombuffer(content, "<f4")[4::5]
    with np.errstate(invalid="ignore"):
        is_ring_number = (rings == rings.round()) & (rings >= 0)
        return bool(len(rings) > 100 and rings.any() and is_ring_number.all())


def _parse_kitti_text(content: bytes, stamp_ns: int | None) -> Scan:
    """Return a scan of one of KITTI's unsynchronised drives, which have a line of text for each point."""
    fields = [_HeaderField(name, "f4") for name in "xyzi"]
    count = content.strip().count(b"\n") + 1
    return scan_from_columns(_ascii_columns(memoryview(content), fields, count), stamp_ns)


def _split_header(content: bytes, last_key: str) -> tuple[list[list[str]], memoryview]:
    """Return the words of each line of the header, and the rest of the file."""
    head = io.BytesIO(content[:MAX_HEADER_BYTES])
    lines = []
    for line in head:
        words = line.decode("utf-8-sig", "replace").split()
        if not words:
            continue
        lines.append(words)
        if words[0].upper() == last_key.upper():
            return lines, memoryview(content)[head.tell() :]
    raise InputError(f"its header has no {last_key} line")


def _pcd_fields(header: dict[str, list[str]]) -> list[_HeaderField]:
    names = required(header, "FIELDS")
    sizes = required(header, "SIZE")
    letters = required(header, "TYPE")
    lengths = [convert(word, int, "COUNT") for word in header.get("COUNT", ["1"] * len(names))]
    require(len(names) == len(sizes) == len(letters) == len(lengths), "FIELDS, SIZE, TYPE and COUNT differ in length")
    fields = []
    for name, size, letter, length in zip(names, sizes, letters, lengths, strict=True):
        dtype = letter.lower() + size
        require(dtype in _PCD_TYPES and 0 <= length < _MAX_VALUES_PER_FIELD, "TYPE, SIZE or COUNT is not valid")
        if length:
            fields.append(_HeaderField(name, "<" + dtype, length))
    return fields


def _ply_elements(lines: list[list[str]]) -> list[_PlyElement]:
    elements = []
    for words in lines:
        if words[0] == "element" and len(words) == 3:
            elements.append(_PlyElement(words[1], convert(words[2], int, "an element's count"), []))
        elif words[0] == "property" and elements:
            elements[-1].properties.append(words[1:])
    return elements


def _without_padding(fields: list[_HeaderField]) -> list[_HeaderField]:
    return [field for field in fields if field.name != _PADDING_FIELD]


def _packed_layout(fields: list[_HeaderField]) -> tuple[list[PackedField], int]:
    """Return the fields with their byte offsets, and the size of a point in bytes."""
    layout = []
    offset = 0
    for field in fields:
        layout.append(PackedField(field.name, field.dtype, offset))
        offset += np.dtype(field.dtype).itemsize * field.length
    return layout, offset


def _ascii_columns(body: memoryview, fields: list[_HeaderField], count: int) -> Columns:
    fields = _without_padding(fields)  # padding is not written as text
    *first_columns, width = np.cumsum([0, *(field.length for field in fields)])
    rows = [row for row in bytes(body).splitlines() if row.strip()][:count]
    require(len(rows) == count, f"the data ends early: {len(rows):,} of {count:,} points")
    try:
        table = np.loadtxt(rows, ndmin=2, comments=None) if count else np.empty((0, width))
    except ValueError as error:
        raise InputError(f"the points are not a table of numbers: {error}") from None
    require(table.shape[1] == width, f"a point has {table.shape[1]} values, but the header has {width}")
    return {field.name: table[:, column] for field, column in zip(fields, first_columns, strict=True)}


def _binary_columns(body: memoryview, fields: list[_HeaderField], count: int) -> Columns:
    layout, point_size = _packed_layout(fields)
    return unpack_columns(body, layout, (1, count), (count * point_size, point_size))


def _compressed_columns(body: memoryview, fields: list[_HeaderField], count: int) -> Columns:
    """Return the columns of LZF data, which holds all values of one field before those of the next."""
    from .lzf import decompress  # loads numba

    require(len(body) >= 8, "the data ends early")
    compressed_size, size = np.frombuffer(body, "<u4", 2).tolist()
    layout, point_size = _packed_layout(fields)
    if size != count * point_size:  # the padding may have been left out
        fields = _without_padding(fields)
        layout, point_size = _packed_layout(fields)
    require(size == count * point_size <= MAX_CLOUD_BYTES, "the compressed data's size contradicts the header")
    data = decompress(body[8 : 8 + compressed_size], size)
    columns = {}
    for field, packed in zip(fields, layout, strict=True):
        values = np.frombuffer(data, field.dtype, count * field.length, count * packed.offset)
        columns[field.name] = values[:: field.length]
    return columns
