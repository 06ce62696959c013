"""An HTTP server on a free port of this machine, for the length of a `with` block."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class QuietHandler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True  # or each body waits 40 ms for the ACK of its headers

    def log_message(self, *args):
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closed = threading.Event()
        """Ends the wait of a reply that is held back."""

    def handle_error(self, request, client_address):
        """Tests kill clients in mid-request, so a broken connection is no news."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self.shutdown()
        self.server_close()
