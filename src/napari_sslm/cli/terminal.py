"""Progress and errors on the terminal."""

import shutil
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from napari_sslm.progress import Progress, listening

_BAR = 24
_REDRAW_SECONDS = {True: 0.1, False: 10.0}
"""On a terminal, and in a log."""


class Terminal:
    """One line of progress on standard error, which messages appear above."""

    def __init__(self) -> None:
        self._live, self._lock = sys.stderr.isatty(), threading.Lock()
        self._drawn, self._width = 0.0, 0
        self._start = (time.monotonic(), 0.0)
        self._fraction = 0.0

    def show(self, progress: Progress) -> None:
        with self._lock:
            now, share = time.monotonic(), progress.fraction
            if share == 0 or share < self._fraction - 0.2:
                self._start = (now, share)
            self._fraction = share
            if self._drawn and now - self._drawn < _REDRAW_SECONDS[self._live]:
                return
            spent, gained = now - self._start[0], share - self._start[1]
            left = f" {_duration(spent * (1 - share) / gained)} left" if spent > 3 and gained > 0 else ""
            line = f"[{'#' * round(_BAR * share):-<{_BAR}}] {share:4.0%}{left}  {progress.step}"
            self._drawn = now
            if self._live:
                line = line[: shutil.get_terminal_size().columns - 1]
                line, self._width = f"\r{line:<{self._width}}", len(line)
            click.echo(line, err=True, nl=not self._live)

    def say(self, message: str | None = None) -> None:
        """Clear the line of progress, and print a message in its place."""
        with self._lock:
            if self._width:
                click.echo(f"\r{'':<{self._width}}\r", err=True, nl=False)
                self._width = 0
            if message:
                click.echo(message, err=True)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


@contextmanager
def working() -> Iterator[Terminal]:
    """Show the progress of the enclosed work, and end the command with a plain message if its input is bad."""
    terminal = Terminal()
    said = set()

    def warn(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            terminal.say(f"Warning: {message}")

    try:
        with listening(terminal.show), warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = warn
            yield terminal
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from error
    finally:
        terminal.say()
