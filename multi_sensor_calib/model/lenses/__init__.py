"""The lens models, by name. Each is one class with the interface of `LensModel`."""

from .base import LensModel
from .brown_conrady import PlumbBob, RationalPolynomial, ThinPrism, TiltedSensor
from .double_sphere import DoubleSphere
from .equidistant import Equidistant
from .equirectangular import Equirectangular
from .eucm import ExtendedUnified
from .unified import Unified

OPENCV_PINHOLES = (PlumbBob, RationalPolynomial, ThinPrism, TiltedSensor)  # each has the last one's coefficients first
LENS_MODELS: dict[str, type[LensModel]] = {
    model.name: model
    for model in (*OPENCV_PINHOLES, Equidistant, Unified, DoubleSphere, ExtendedUnified, Equirectangular)
}
