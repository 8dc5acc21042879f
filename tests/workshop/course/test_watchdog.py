"""The watchdog reads the stack of a thread that is running."""

import subprocess

from workshop.course.stages import environment, python

A_COLLECTION_DURING_EACH_LOOK = """
import gc, threading, time
from workshop.course.watchdog import Watchdog

class Garbage:
    def __init__(self):
        self.circle = self

    def __del__(self):
        time.sleep(0.002)  # so the main thread runs, and leaves the calls that are being read

def dive(depth):
    return dive(depth - 1) if depth else time.sleep(0.0005)

def look():
    for number in range(100):
        gc.set_threshold(1000)
        gc.collect(0)
        Garbage()
        gc.set_threshold(1 + number % 20)
        watchdog._calls()

watchdog = Watchdog((), print)
(looking := threading.Thread(target=look)).start()
while looking.is_alive():
    dive(900)
    time.sleep(0.0005)
"""


def test_a_garbage_collection_during_a_look_does_not_crash_the_check():
    command = python("-c", A_COLLECTION_DURING_EACH_LOOK)

    done = subprocess.run(command, env=environment(None), capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
