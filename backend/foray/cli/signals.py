"""Requests to stop, as an event that long work can check at a safe point."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests(attached: bool = False) -> Iterator[threading.Event]:
    """Set by Ctrl-C, SIGTERM, a closed terminal and, if `attached`, the end of standard input."""
    stop = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup it is ignored, and must stay so.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    def request(*_: object) -> None:
        # The handler may interrupt `stop.wait` while that holds the lock that `set` needs.
        threading.Thread(target=stop.set).start()

    def watch_input() -> None:
        while os.read(0, 1024):
            pass
        stop.set()

    before = {number: signal.signal(number, request) for number in numbers}
    if attached:
        threading.Thread(target=watch_input, daemon=True).start()
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
