import http.client
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def relay(s3, monkeypatch):
    """Stands before the server. `relay.meddle(path)` may delay, or name a fault for a download."""
    import s3fs

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        meddle = staticmethod(lambda _: None)

        def do_GET(self):
            fault = Relay.meddle(self.path) if "Range" in self.headers else None
            if fault in (403, 503):
                return self.send_error(fault)
            status, body = self.ask_upstream()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.close_connection = fault == "cut"
            return self.wfile.write(body[:100] if fault == "cut" else body)

        def ask_upstream(self):
            with closing(
                http.client.HTTPConnection(s3.endpoint.removeprefix("http://"))
            ) as upstream:
                upstream.request("GET", self.path, headers=dict(self.headers))
                response = upstream.getresponse()
                return response.status, response.read()

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size, block_on_close = 64, False

    with Server(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        s3fs.S3FileSystem.clear_instance_cache()
        yield Relay
        s3fs.S3FileSystem.clear_instance_cache()
        server.shutdown()
