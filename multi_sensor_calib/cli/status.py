"""Shows the solver's progress and the package's log on standard error."""

import argparse
import logging
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .terminal import tell

LOGGER_NAME = "multi_sensor_calib"
BAR_CELLS = 20
_CLEAR_LINE = "\r\x1b[K"


def add_verbose_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="store_true", help="log how each result was reached")


class StatusDisplay(logging.Handler):
    """Writes log records and progress, which may come from several threads.

    On a terminal, progress is one line that is redrawn below the log. Elsewhere, each stage is written once.
    """

    def __init__(self) -> None:
        super().__init__()
        self._is_terminal = sys.stderr.isatty()
        self._output_lock = threading.Lock()
        self._progress_line = ""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with self._output_lock:
                progress_line = self._progress_line
                self._draw("")
                tell(self.format(record))
                self._draw(progress_line)
        except Exception:  # as in every logging handler, a bad record must not end the work
            self.handleError(record)

    @contextmanager
    def progress(self) -> Iterator[Callable[[str, float], None]]:
        """Yield a progress callback for one run of the solver, and erase its line afterwards."""
        stages_written = {"done"}

        def show(stage: str, fraction: float) -> None:
            with self._output_lock:
                if self._is_terminal:
                    bar = ("█" * round(fraction * BAR_CELLS)).ljust(BAR_CELLS, "░")
                    self._draw(f"{bar} {fraction:4.0%} {stage}")
                elif stage not in stages_written:
                    stages_written.add(stage)
                    tell(f"{fraction:4.0%} {stage}")

        try:
            yield show
        finally:
            with self._output_lock:
                self._draw("")

    def _draw(self, progress_line: str) -> None:
        """Replace the progress line; "" erases it."""
        if progress_line != self._progress_line:
            self._progress_line = progress_line
            width = shutil.get_terminal_size().columns - 1
            print(_CLEAR_LINE + progress_line[:width], end="", file=sys.stderr, flush=True)


@contextmanager
def status_display(verbose: bool) -> Iterator[StatusDisplay]:
    """Show the package's warnings within this context and, if `verbose`, its INFO records too."""
    logger = logging.getLogger(LOGGER_NAME)
    previous_level = logger.level
    display = StatusDisplay()
    logger.setLevel(logging.INFO if verbose else logging.WARNING)
    logger.addHandler(display)
    try:
        yield display
    finally:
        logger.removeHandler(display)
        logger.setLevel(previous_level)
