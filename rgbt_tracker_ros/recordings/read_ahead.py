"""Read and decode a recording on other threads while the caller tracks."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.pipeline.decoder import Decoding

T = TypeVar("T")
Entry = tuple[str, bool, Any, int]  # as MessageRecording gives them

# Each handover between threads costs about as much as reading a small image, so items go in batches.
BATCH_ITEMS, BATCH_TIME, BATCHES = 8, 0.01, 2
DECODERS = 4  # threads
LARGE = 2_000_000  # bytes of a raw image, from which converting its colours is worth a handover


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """A fault is raised in its place in the order."""

    def read() -> tuple[list[T], Exception | None]:
        batch, end = [], time.thread_time() + BATCH_TIME
        try:
            for item in islice(items, BATCH_ITEMS):
                batch.append(item)
                if time.thread_time() > end:
                    break
        except Exception as error:
            return batch, error
        return batch, None

    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(read) for _ in range(BATCHES))
        while True:
            batch, fault = coming.popleft().result()
            coming.append(reader.submit(read))
            yield from batch
            if fault:
                raise fault
            if not batch:
                return


def decode_ahead(entries: Iterator[Entry], wanted: Callable[[str], bool]) -> Iterator[Entry]:
    """Reads ahead, and begins to decode each costly image whose camera is wanted at the time."""

    def begin(entry: Entry) -> Entry:
        camera, is_info, message, arrival = entry
        if not is_info and (hasattr(message, "format") or len(message.data) > LARGE) and wanted(camera):
            message = Decoding(message.header, message.data, decoders.submit(decode, message))
        return camera, is_info, message, arrival

    with ThreadPoolExecutor(DECODERS) as decoders:
        yield from read_ahead(map(begin, entries))
