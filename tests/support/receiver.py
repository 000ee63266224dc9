"""An HTTP server for alerts to be sent to."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def receiving(certificate=None):
    """Answers with each of `statuses` in turn and then with 204, adding `headers` and `answer`.

    For a None, and under /hooks/slow, it says nothing until `release` is set.
    """
    state = SimpleNamespace(requests=[], statuses=[], headers={}, answer=b"")
    state.release = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            state.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            status = state.statuses.pop(0) if state.statuses else 204
            if status is None or self.path.startswith("/hooks/slow"):
                state.release.wait()
            self.send_response(status or 204)
            for header in ({"Location": "/hooks/elsewhere"} | state.headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(state.answer)

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, *arguments):
            """A sender that has given up has closed its end."""

    with Server(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        state.port = server.server_port
        state.url = f"http://127.0.0.1:{state.port}/hooks"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield state
        state.release.set()
        server.shutdown()
