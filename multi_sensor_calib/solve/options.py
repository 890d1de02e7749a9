"""The solver's options. The defaults are what every interface uses; the others serve to measure what each is worth."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class SolverOptions:
    skipped_stages: tuple[str, ...] = ()  # by their names in `STAGES`
    basin_hopping: bool = True  # without it, more results lie on a lesser maximum, outside their bounds
    position_restarts: bool = True  # without them, far things alone can give a pass that is metres off
    random_restart_rounds: int = 3  # where the evidence is weak; they bring a failure's estimate nearer
    # The least significance and peak ratio of an unambiguous pose. Unrelated images reach a ratio of about 1.25. The
    # second pair is for sparse scans of vertical edges alone, which still score when the image is shifted up or down.
    unambiguous: tuple[tuple[float, float], ...] = ((6.0, 1.45), (4.0, 3.0))
    conclusive: tuple[tuple[float, float], ...] = ((12.0, 1.45), (9.0, 1.8), (4.0, 3.0))  # these end the search
    # The standard deviations of a careful calibration's errors of shape, in the order of `model.lens_errors`.
    intrinsics_sigmas: tuple[float, ...] = (0.0015, 0.0005, 0.002, 0.001, 0.0001, 0.0001)
    # On the fine and the middle level. Tiles share some of their errors; these make the 95% bounds hold.
    gradient_inflation: tuple[float, float] = (1.45, 1.15)
    models_shutter: bool = True  # without it, every camera is taken to have a global shutter
    max_scene_frames: int = 48  # for one camera; more add memory, and no accuracy that real intrinsics can keep

    def changes(self) -> tuple[str, ...]:
        """Return the options that differ from their defaults, as "name=value"."""
        return tuple(f"{f.name}={getattr(self, f.name)}" for f in fields(self) if getattr(self, f.name) != f.default)
