"""A web server on this machine, in place of the publishers'."""

import contextlib
import functools
import http.server
import os
import threading
from unittest import mock


@contextlib.contextmanager
def serving(folder, gate=None):
    """Gives the folder's address. With a `gate`, each answer waits for that event."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if gate:
                gate.wait(30)
            super().do_GET()

        def log_message(self, *arguments):
            pass

    with (
        http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server,
        mock.patch.dict(os.environ, no_proxy="127.0.0.1"),
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
