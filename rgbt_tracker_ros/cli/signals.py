"""Every request to stop unwinds as Ctrl-C does, which finishes the outputs and stops the workers."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
CLOSING_TIME = 5.0  # s for which further signals are passed over: a dropped link sends SIGHUP twice


@contextmanager
def interruptible() -> Iterator[None]:
    interrupted = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if time.monotonic() - interrupted > CLOSING_TIME:
            interrupted = time.monotonic()
            raise KeyboardInterrupt

    with _handled_by(interrupt):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal takes effect after the block, so that what it writes is whole."""
    received: list[int] = []
    with _handled_by(lambda number, _: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _handled_by(handler: Callable[..., None]) -> Iterator[None]:
    """A signal that is ignored stays so, as under nohup."""
    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
