"""A stand-in for the service on loopback, for the faults that a real one can't be made to have."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.reply({"status": "ready"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        behave = self.server.behave
        self.server.requests.append((self.path, body))
        behave(self, body)

    def handle(self):
        with suppress(OSError):  # the client hung up
            super().handle()

    def reply(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, text in {"content-length": len(body), **dict(headers)}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        self.server.ended.wait()

    def trickle(self, start):
        """Never silent for long enough to trip a limit on each read."""
        self.wfile.write(start)
        while not self.server.ended.wait(0.005):
            self.wfile.write(b" ")

    def log_message(self, *_):
        pass


def work(handler, body):
    """Bids half the value, and accepts every notice."""
    if not handler.path.endswith("/shade"):
        return handler.reply({"accepted": len(body), "rejected": []})
    answers = [
        {"bid": ask["value"] / 2, "win_rate": 0.5, "ticket": "t", "source": "learned"}
        for ask in (body if isinstance(body, list) else [body])
    ]
    return handler.reply(answers if isinstance(body, list) else answers[0])


@contextmanager
def stand_in(behave=work, tls=None):
    """Set the server's `behave` to change how it answers a POST."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.behave, server.requests, server.ended = behave, [], Event()
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
