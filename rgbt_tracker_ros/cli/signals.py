"""Every request to stop unwinds as Ctrl-C does, which finishes the outputs and stops the workers."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
CLOSING_TIME = 5.0  # s for which further signals are passed over: a dropped link sends SIGHUP twice

_postponed: list[list[int]] = []  # the signals received in each `uninterrupted` block that is open


@contextmanager
def interruptible() -> Iterator[None]:
    """A signal that is ignored stays so, as under nohup."""
    interrupted = -math.inf

    def interrupt(number: int, _: object) -> None:
        nonlocal interrupted
        if _postponed:
            _postponed[-1].append(number)
        elif time.monotonic() - interrupted > CLOSING_TIME:
            interrupted = time.monotonic()
            raise KeyboardInterrupt

    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Inside `interruptible`: a signal takes effect after the block, so that what it writes is whole."""
    _postponed.append([])
    try:
        yield
    finally:
        received = _postponed.pop()
    if received:
        signal.raise_signal(received[0])
