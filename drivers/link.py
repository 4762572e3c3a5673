"""A serial line on which requests are answered, late, wrongly or not at all."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import serial

from drivers.errors import DeviceError
from drivers.latch import Latch

REPLY_TIMEOUT_S = 0.5
ATTEMPTS = 3
KEPT_BYTES = 1024

Tap = Callable[[bytes, bytes], None]  # What was sent, and what was received.


class Link:
    """The port opens when first needed, and again after it has failed.

    `send` is safe from any thread and never waits for another's reply. `stray` holds the latest
    bytes that answered no request. On the line of a source, waiting for a reply must not start
    the watcher, which would talk on the same line: there `watched` is false.
    """

    def __init__(
        self, open_port: Callable[[], serial.Serial], latch: Latch, tap: Tap, watched: bool
    ) -> None:
        self.stray = b""
        self._open_port = open_port
        self._port: serial.Serial | None = None
        self._latch = latch
        self._tap = tap
        self._while_waiting = latch.watch if watched else latch.check
        self._writing = threading.RLock()

    def send(self, data: bytes) -> None:
        with self._writing, self._opened() as port:
            port.write(data)
        self._record(data, b"")

    def ask(
        self,
        request: bytes,
        reply: bytes,
        attempts: int = ATTEMPTS,
        timeout_s: float = REPLY_TIMEOUT_S,
        valid: Callable[[re.Match[bytes]], bool] = bool,
    ) -> re.Match[bytes]:
        """Send a request, and wait for bytes that match the pattern `reply`, skipping all others.

        A request that moves or toggles something must have one attempt only.
        """
        self._latch.watch()
        while stale := self._read(wait=False):
            self._set_aside(stale)
        heard = b""
        for _ in range(attempts):
            self.send(request)
            deadline_s = self._latch.clock.now() + timeout_s
            while True:
                news = self._read(wait=True)
                heard = (heard + news)[-KEPT_BYTES:]
                for match in filter(valid, re.finditer(reply, heard)):
                    self._set_aside(heard[: match.start()] + heard[match.end() :])
                    return match
                self._while_waiting()
                if self._latch.clock.now() > deadline_s + (timeout_s if news else 0):
                    break
        cause = f"the reply was {heard!r}" if heard else "no reply came"
        raise DeviceError(f"asked {request!r}, but {cause}. Check its power, cable and port")

    def close(self) -> None:
        with self._writing:
            port, self._port = self._port, None
        if port is not None:
            with suppress(OSError):
                port.close()

    def _read(self, wait: bool) -> bytes:
        with self._opened() as port:
            data = port.read(max(port.in_waiting, wait))
            while len(data) < KEPT_BYTES and (waiting := port.in_waiting):
                data += port.read(waiting)
        if data:
            self._record(b"", data)
        return data

    def _set_aside(self, data: bytes) -> None:
        self.stray = (self.stray + data)[-KEPT_BYTES:]

    def _record(self, sent: bytes, received: bytes) -> None:
        # The watcher's polls come by the clock, so a replay could not repeat them.
        if not self._latch.watching:
            self._tap(sent, received)

    @contextmanager
    def _opened(self) -> Iterator[serial.Serial]:
        try:
            with self._writing:
                port = self._port = self._port or self._open_port()
            yield port
        except (OSError, ValueError) as error:  # pyserial raises ValueError for a bad address.
            self.close()
            raise DeviceError(f"its port failed: {error}") from error
