"""Stands between the collection and a real server, records the requests, and injects faults."""

import contextlib
import dataclasses
import http.server
import socket
import ssl
import threading
from pathlib import Path
from urllib.parse import urlsplit

import requests

LOSE_REQUEST, LOSE_REPLY = "lose the request", "lose the reply"
_HOP_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "content-encoding", "accept-encoding")


@dataclasses.dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def writes(self):
        """A login is no write, nor is a rehearsal, which Kubernetes refuses."""
        return self.method != "GET" and "/session" not in self.path and b"lifecycle/rehearsal" not in self.body


@dataclasses.dataclass
class Answer:
    status: int
    body: bytes = b"<html>error page</html>"
    headers: dict = dataclasses.field(default_factory=dict)


class HttpRelay(http.server.ThreadingHTTPServer):
    """`before(request)` may block, or return a fault or an Answer. `after(request)` runs before the reply is sent."""

    request_queue_size = 128

    def __init__(self, lab, upstream, *, prefix="", client_certificates=False, tls=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.prefix, self.ca = upstream, prefix, lab.ca
        self.url = f"http{'s' if client_certificates or tls else ''}://127.0.0.1:{self.server_port}{prefix}"
        self.requests, self.streams = [], []
        self.before = self.after = lambda request: None
        # Headers that replace the upstream's.
        self.headers = dict
        if client_certificates or tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=lab.ca)
            context.load_cert_chain(*(Path(lab.folder, name) for name in ("tls.crt", "tls.key")))
            context.verify_mode = ssl.CERT_REQUIRED if client_certificates else ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def writes(self):
        return [f"{each.method} {each.path}" for each in self.requests if each.writes]

    def cut_streams(self):
        for connection in self.streams:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut_streams()
        self.shutdown()
        self.socket.close()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.session = requests.Session()
        self.session.trust_env = False

    def relay(self):
        relay = self.server
        # As a proxy it is sent the whole URL, and still only ever calls its own upstream.
        path = urlsplit(self.path)._replace(scheme="", netloc="").geturl().removeprefix(relay.prefix)
        request = Request(
            self.command, path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"] or 0))
        )
        relay.requests.append(request)
        fault = relay.before(request)
        if isinstance(fault, Answer):
            return self.answer(fault)
        self.close_connection = True
        if fault == LOSE_REQUEST:
            return None
        streaming = "/stream/" in path or "watch=true" in path
        relay.streams += [self.connection] if streaming else []
        options = {
            "headers": _passed_on(request.headers),
            "data": request.body,
            "verify": relay.ca,
            "stream": streaming,
        }
        with self.session.request(
            self.command, relay.upstream + request.path, allow_redirects=False, **options
        ) as reply:
            if LOSE_REPLY in (relay.after(request), fault):
                return None
            self.close_connection = streaming
            return (
                self.stream(reply)
                if streaming
                else self.answer(Answer(reply.status_code, reply.content, {**reply.headers, **relay.headers()}))
            )

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def answer(self, answer):
        self.begin(answer.status, {**_passed_on(answer.headers), "Content-Length": len(answer.body)})
        self.wfile.write(answer.body)

    def stream(self, reply):
        self.begin(reply.status_code, {**_passed_on(reply.headers), "Transfer-Encoding": "chunked"})
        for chunk in reply.iter_content(None):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _HOP_HEADERS}
