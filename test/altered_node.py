"""A real node whose tracker says when it works, and has a fault: altered_node.py FAULT ROS_ARGUMENTS."""

import sys
import threading
import time
from dataclasses import replace

import numpy as np

from rgbt_tracker_ros import Tracker
from rgbt_tracker_ros.core.silhouette import Silhouette
from rgbt_tracker_ros.nodes.main import main
from rgbt_tracker_ros.pipeline import Pipeline


def before(name, action):
    original = getattr(Tracker, name)

    def altered(tracker, *arguments, **options):
        if name == "warm_up" or warm.is_set():
            action(*arguments)
        result = original(tracker, *arguments, **options)
        if name == "warm_up":
            warm.set()
        return result

    setattr(Tracker, name, altered)


def say(word):
    return lambda *_: print(f"{word} on {threading.current_thread().name}", flush=True)


def run_out_of_memory_on_black(visible, *_):
    if not visible.any():
        raise MemoryError("the GPU has run out of memory")


def give_masks_after_the_first_target():
    """Each is its box, in place of a segmenter's."""
    process = Pipeline.process

    def masked(*arguments, **options):
        output = process(*arguments, **options)
        for key in output.results.keys() - {1}:
            whole = Silhouette(np.ones((4, 4), np.float32), output.results[key].box, output.size)
            output.results[key] = replace(output.results[key], silhouette=whole)
        return output

    Pipeline.process = masked


warm = threading.Event()
FAULTS = {
    "none": {},
    "slow": {"add": lambda *_: time.sleep(2), "watch": lambda *_: time.sleep(0.1)},
    "stuck": {"add": lambda *_: time.sleep(600)},
    "memory": {"watch": run_out_of_memory_on_black},
    "masks": {"warm_up": give_masks_after_the_first_target},
}

if __name__ == "__main__":
    for name, action in [*FAULTS[sys.argv[1]].items(), ("warm_up", say("warm_up")), ("add", say("init"))]:
        before(name, action)
    sys.exit(main("bit"))
