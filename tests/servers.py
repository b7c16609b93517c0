"""A web server of our own, on this machine."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """Yields the address and the paths asked for. `answer(request)` writes each response."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            answer(self)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f'http://127.0.0.1:{server.server_port}', asked
        server.shutdown()


def send(request, content, promised=None, **headers):
    request.send_response(200)
    for name, value in {'Content-Length': promised or len(content), **headers}.items():
        request.send_header(name.replace('_', '-'), str(value))
    request.end_headers()
    if request.command == 'GET':
        request.wfile.write(content)
