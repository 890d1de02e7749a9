"""A camera's intrinsics: its resolution, its intrinsic matrix and its lens model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .errors import InputError, finite_array, require, suggestion
from .lenses import LENS_MODELS, OPENCV_PINHOLES, LensModel
from .pose import checked_pose, checked_rotation, rigid
from .schema import External, Text

LENS_ALIASES = {  # other tools' names, in lower case and without punctuation
    **{model.replace("_", ""): model for model in LENS_MODELS},
    **dict.fromkeys(("", "radtan", "pinhole"), "plumb_bob"),
    **dict.fromkeys(("fisheye", "equi", "kannalabrandt", "kannalabrandt8", "kb4", "opencvfisheye"), "equidistant"),
    **dict.fromkeys(("omni", "omnidir", "mei"), "unified"),
    "ds": "double_sphere",
}
UNCALIBRATED = "has no intrinsic matrix: give one, or estimate it with --refine-intrinsics"
MAX_PIXELS = 64_000_000
MIN_SIDE = 16


@dataclass(frozen=True, eq=False)
class Intrinsics:
    """A camera model, which maps the optical frame (x right, y down, z forward) to pixels.

    Pixel centres are at whole numbers. `distortion` holds the coefficients of the `model`, in the order of
    its `coefficient_names`. A `matrix` of zeros says that the camera is uncalibrated, as it does in a CameraInfo.
    `rectification` rotates the optical frame into that of a rectified image (CameraInfo's R).
    `exact_principal_point` says that it has no error, as in a simulator.

    `frame_offset` plays no part in projection. It is the pose of the camera's TF frame in the axes of its image, where
    CameraInfo's R and P set the two apart: for a raw image of a stereo pair, and for either image of its second camera.
    """

    resolution: Annotated[tuple[int, int], External(shape=(2,))]
    matrix: Annotated[np.ndarray, External("intrinsic", shape=(3, 3))]
    distortion: Annotated[tuple[float, ...], External(shape=(-1,), json_required=True)] = ()
    model: Text = "plumb_bob"
    rectification: Annotated[np.ndarray, External(shape=(3, 3), json_omits_none=True)] | None = None
    exact_principal_point: bool = False
    frame_offset: Annotated[np.ndarray, External(shape=(4, 4), json_omits_none=True)] | None = None

    def __post_init__(self) -> None:
        require(self.model in LENS_MODELS, f"model {self.model!r} is not one of {', '.join(LENS_MODELS)}")
        object.__setattr__(self, "resolution", _checked_resolution(self.resolution))
        object.__setattr__(self, "matrix", _checked_matrix(self.matrix))
        object.__setattr__(self, "distortion", _checked_distortion(self.distortion, self.model))
        if self.is_calibrated:
            _check_limits(self.lens)
        if self.rectification is not None:
            object.__setattr__(self, "rectification", checked_rotation(self.rectification, "rectification"))
        if self.frame_offset is not None:
            object.__setattr__(self, "frame_offset", checked_pose(self.frame_offset, "frame_offset"))

    @staticmethod
    def uncalibrated(resolution: tuple[int, int], model: str = "plumb_bob") -> "Intrinsics":
        """Return the intrinsics of a camera of which only this is known. For a panorama, that is all there is."""
        unknown = Intrinsics(resolution, np.zeros((3, 3)), model=model)
        if model != "equirectangular":
            return unknown
        width, height = unknown.resolution
        matrix = [[width / (2 * np.pi), 0, (width - 1) / 2], [0, height / np.pi, (height - 1) / 2], [0, 0, 1]]
        require(width == 2 * height, "an equirectangular image that is not twice as wide as high needs its intrinsic")
        return replace(unknown, matrix=np.array(matrix), exact_principal_point=True)

    def with_focal_length(self, pixels: float) -> "Intrinsics":
        """Return a typical lens of this model, with this focal length and with the principal point in the middle."""
        model = LENS_MODELS[self.model]
        typical = model(tuple(model.typical.get(name, 0.0) for name in model.coefficient_names))
        focal, (cx, cy) = pixels / typical.central_scale, (np.array(self.resolution) - 1) / 2
        matrix = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
        return replace(self, matrix=matrix, distortion=typical.coefficients)

    @property
    def is_calibrated(self) -> bool:
        return bool(self.matrix[2, 2])

    @cached_property
    def lens(self) -> LensModel:
        require(self.is_calibrated, f"the camera {UNCALIBRATED}")
        return LENS_MODELS[self.model](self.distortion)

    @property
    def focal_length(self) -> float:
        """Return the pixels per radian at the optical axis. In some fisheye models, fx and fy are larger or smaller."""
        return float(np.sqrt(self.matrix[0, 0] * self.matrix[1, 1])) * self.lens.central_scale

    @property
    def is_portrait(self) -> bool:
        return self.resolution[0] < self.resolution[1]

    @property
    def is_undistorted(self) -> bool:
        """Return whether this is an ideal pinhole camera."""
        return LENS_MODELS[self.model].is_pinhole and not any(self.distortion)

    def named_parameters(self) -> tuple[dict[str, float], dict[str, float]]:
        """Return fx, fy, cx and cy, and the lens model's coefficients, by their names."""
        (fx, _, cx), (_, fy, cy), _ = self.matrix.tolist()
        coefficients = dict(zip(LENS_MODELS[self.model].coefficient_names, self.distortion, strict=True))
        return {"fx": fx, "fy": fy, "cx": cx, "cy": cy}, coefficients

    def matches(self, other: "Intrinsics") -> bool:
        """Return whether both project alike, to within rounding. `frame_offset` does not count."""
        if (self.resolution, self.model) != (other.resolution, other.model):
            return False
        return bool(np.allclose(self._parameters(), other._parameters(), rtol=1e-5, atol=1e-6))

    @property
    def T_optical_frame(self) -> np.ndarray:
        """Return the pose, in the optical frame, of the TF frame whose points CameraInfo's P projects."""
        T_optical_image = rigid(self._rectifying_rotation.T)
        return T_optical_image if self.frame_offset is None else T_optical_image @ self.frame_offset

    @property
    def has_baseline(self) -> bool:
        """Return whether this is the second camera of a stereo pair, whose TF frame is at the first one's centre."""
        return self.frame_offset is not None and bool(self.frame_offset[:3, 3].any())

    @property
    def fits_plumb_bob(self) -> bool:
        """Return whether plumb_bob's five coefficients describe this lens exactly."""
        return LENS_MODELS[self.model].is_pinhole and not any(self.distortion[5:])

    @property
    def has_nominal_principal_point(self) -> bool:
        """Return whether the principal point is at the image's very centre, as a data sheet gives it."""
        from_centre = np.abs(self.matrix[:2, 2] - np.array(self.resolution) / 2 + 0.25)  # w/2 or (w - 1)/2
        return bool((from_centre <= 0.25 + 1e-6).all()) and not self.exact_principal_point

    def as_plumb_bob(self) -> "Intrinsics":
        """Return this lens as plumb_bob or, if that does not fit, the intrinsics of its undistorted image.

        The focal length, the principal point and the optical frame stay as they are.
        """
        return (
            replace(self, model="plumb_bob", distortion=self.distortion[:5]) if self.fits_plumb_bob else self.pinhole()
        )

    def pinhole(self) -> "Intrinsics":
        """Return the intrinsics of the undistorted image, which has the same focal length and principal point."""
        scale = 1 if LENS_MODELS[self.model].is_pinhole else round(self.lens.central_scale, 7)
        return replace(self, model="plumb_bob", distortion=(), matrix=self.matrix * [scale, scale, 1])

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the pixels (..., 2) of points (..., 3): NaN where the lens cannot see, and possibly off the image."""
        return self.lens.project(points @ self._rectifying_rotation.T) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """Return the unit rays (..., 3) of pixels (..., 2), or NaN where no ray reaches the pixel."""
        lens = self.lens
        plane = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        return lens.unproject(plane) @ self._rectifying_rotation

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Return a mask of the pixels (..., 2) that lie on the image."""
        return ((pixels >= -0.5) & (pixels < np.array(self.resolution) - 0.5)).all(-1)

    def _parameters(self) -> np.ndarray:
        return np.concatenate([self.matrix.ravel(), self.distortion, self._rectifying_rotation.ravel()])

    @property
    def _rectifying_rotation(self) -> np.ndarray:
        return np.eye(3) if self.rectification is None else self.rectification


def model_named(name: str) -> str | None:
    """Return our name for a lens model, however another tool spells it."""
    return LENS_ALIASES.get("".join(filter(str.isalnum, name)).lower())


def lens_model(name: str, distortion: np.ndarray) -> str:
    """Return our name for another tool's lens model. A pinhole's is that of the coefficients which it really has."""
    model = model_named(name)
    if model is None:
        raise InputError(f"the lens model {name!r} is not supported; {suggestion(name, LENS_MODELS)}")
    if not LENS_MODELS[model].is_pinhole:
        return model
    larger = OPENCV_PINHOLES[[one.name for one in OPENCV_PINHOLES].index(model) :]
    return next((one.name for one in larger if not distortion[len(one.coefficient_names) :].any()), larger[-1].name)


def _checked_resolution(value: Any) -> tuple[int, int]:
    width, height = finite_array(value, (2,), "resolution")
    whole = width.is_integer() and height.is_integer() and min(width, height) >= MIN_SIDE
    require(whole, f"resolution must be two whole numbers of at least {MIN_SIDE}")
    require(width <= MAX_PIXELS / height, f"resolution is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return int(width), int(height)


def _checked_matrix(value: Any) -> np.ndarray:
    matrix = finite_array(value, (3, 3), "intrinsic")
    if not matrix.any():
        return matrix
    require(np.allclose(matrix[2], [0, 0, 1]), "intrinsic must end in the row 0, 0, 1; is it transposed?")
    require(min(matrix[0, 0], matrix[1, 1]) > 1 and matrix[1, 0] == 0, "intrinsic needs focal lengths in pixels")
    require(np.abs(matrix).max() < 1e6, "intrinsic holds a value of over a million pixels")
    return matrix


def _checked_distortion(value: Any, model: str) -> tuple[float, ...]:
    """Return exactly the model's number of coefficients, adding or dropping trailing zeros."""
    given = finite_array(value, (-1,), "distortion")
    names = LENS_MODELS[model].coefficient_names
    count = len(names)
    if given[count:].any():
        raise InputError(f"distortion has {len(given)} values, but the model {model} takes {' '.join(names) or 'none'}")
    require(np.abs(given).max(initial=0) < 1e6, "distortion holds a value of over a million")
    padded = given.tolist() + [0.0] * count
    return tuple(padded[:count])


def _check_limits(lens: LensModel) -> None:
    """Refuse coefficients out of range, and the zeros of a model that is a fisheye only through its coefficients."""
    names = " ".join(lens.coefficient_names)
    require(any(lens.coefficients) or not lens.typical, f"the model {lens.name} needs its distortion: {names}")
    for name, value in zip(lens.coefficient_names, lens.coefficients, strict=True):
        low, high = lens.limits.get(name, (-np.inf, np.inf))
        require(low <= value <= high, f"{name} must be {low:g} to {high:g}: the distortion of {lens.name} is {names}")
