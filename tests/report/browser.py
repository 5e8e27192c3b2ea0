"""Headless Chromium, driven over a pipe. It opens no port and resolves no host."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
_FAULTS = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")


class Tab:
    def __init__(self, process):
        self._process, self._ids, self._session = process, count(1), {}
        self._unread, self._events = b"", []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        message = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._read()).get("id") != message["id"]:
            pass
        return reply["result"]

    def open(self, path, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=path.as_uri() + f"?{next(self._ids)}")
        loaded = "new Promise(done => document.readyState == 'complete' ? done() : onload = done)"
        self.evaluate(loaded)

    def evaluate(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def take_activity(self):
        """Console messages, and requests for anything but a page, since the last call."""
        events, self._events = self._events, []
        requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        urls = [one["request"]["url"] for one in requests if one["type"] != "Document"]
        faults = [event for event in events if event["method"] in _FAULTS]
        return faults, [url for url in urls if not url.startswith("data:")]

    def _read(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium closed its pipe"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._events += [message] * ("method" in message)
        return message


@contextmanager
def chromium(profile):
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [CHROMIUM, *_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * as_root]
    # Chromium reads descriptor 3 and writes 4.
    piped = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command]
    with subprocess.Popen(piped, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
