"""Loaded by every Python process of the tests, children too: notes what it does with sockets."""

import json
import os
import sys

_WATCHED = {
    "socket.bind": 1,
    "socket.connect": 1,
    "socket.sendto": 1,
    "socket.sendmsg": 1,
    "socket.getaddrinfo": 0,
    "socket.gethostbyname": 0,
    "socket.gethostbyaddr": 0,
    "subprocess.Popen": 1,
}
_log = os.open(os.environ["OBSERVER_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def _note(event, arguments):
    if event in _WATCHED and (target := arguments[_WATCHED[event]]) is not None:
        entry = {"program": " ".join(sys.orig_argv[1:]), "event": event, "target": target}
        os.write(_log, json.dumps(entry, default=str).encode() + b"\n")


sys.addaudithook(_note)
