"""End the process within a second of Ctrl-C, whatever it is doing.

Python acts on a signal only between bytecodes of the main thread, so a compiler or a parser can
hold it up, and a library can swallow it. A watching thread gives the ordinary KeyboardInterrupt
time to tidy up, and then exits regardless. Results are safe either way: see `io.folder`.
"""

import os
import signal
import socket
import sys
import threading
import time

INTERRUPTED = 130
_GRACE_SECONDS = 0.5
_SHOW_CURSOR = "\x1b[?25h\n"
_unsaid = threading.Lock()
requested = threading.Event()


def watch() -> None:
    """Call once, from the main thread of a process of our own."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as for a background job
        return
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    signal.signal(signal.SIGINT, _interrupt)
    threading.Thread(target=_exit_soon_after, args=(receiver,), daemon=True).start()


def announce() -> int:
    """Say once that the run was interrupted, and return the exit status."""
    if _unsaid.acquire(blocking=False):
        print("Interrupted.", file=sys.stderr, flush=True)
    return INTERRUPTED


def _interrupt(*_: object) -> None:
    if not requested.is_set():  # a second Ctrl-C would only break the tidying
        requested.set()
        raise KeyboardInterrupt


def _exit_soon_after(receiver: socket.socket) -> None:
    while receiver.recv(1) != bytes([signal.SIGINT]):
        pass
    time.sleep(_GRACE_SECONDS)
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR.encode())
    os._exit(announce())
