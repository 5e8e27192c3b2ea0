"""A stock SuperNode sleeps 3 s between polls and has no setting for it. This shortens the pause."""

import sys
import time

if any(word.endswith("flower-supernode") for word in sys.orig_argv):
    _sleep = time.sleep
    time.sleep = lambda seconds: _sleep(min(seconds, 0.2))
