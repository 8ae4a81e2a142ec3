"""The `voicefit` command, which is the native program."""

import ctypes
import os
import signal
import subprocess
import sys

from ._library import NATIVE


def main() -> None:
    if sys.platform == "win32":
        # Windows cannot replace a process. Ctrl-C reaches the program too, which saves and exits.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        status = subprocess.call([str(NATIVE / "voicefit.exe"), *sys.argv[1:]])
        sys.exit(ctypes.c_int32(status).value)  # the unsigned status of Ctrl-C would overflow
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # which Python ignores
    os.execv(NATIVE / "voicefit", ["voicefit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
