"""Tests reach no other machine. Those of downloads use a server of their own, on 127.0.0.1."""

import contextlib
import http.server
import os
import sys
import threading

import pytest

_THIS_MACHINE = (None, "127.0.0.1", "::1", "localhost")


def refuse_other_machines(event, arguments):
    """An audit hook. Python's clients look up a host, even a number, before they connect to it.

    pytest's failure is no `Exception`, so code that tries again after an error does not swallow it.
    """
    if event == "socket.getaddrinfo" and arguments[0] not in _THIS_MACHINE:
        pytest.fail(f"a test reached for {arguments[0]}")


def stay_on_this_machine():
    """The variables reach child processes too. Neither DGL nor we can download from such a repository."""
    sys.addaudithook(refuse_other_machines)
    os.environ.update(DGL_REPO="nowhere:", no_proxy="*", NO_PROXY="*")


class Repository(http.server.ThreadingHTTPServer):
    """Serves `files`, bytes by path. A list there is of successive answers: bytes, a status, or bytes and a length."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.files, self.requests = f"http://127.0.0.1:{self.server_port}", {}, []


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.removeprefix("/")
        self.server.requests.append(path)
        answer = self.server.files.get(path, 404)
        answer = answer.pop(0) if isinstance(answer, list) else answer
        if isinstance(answer, int):
            self.send_error(answer)
            return
        body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with Repository() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
