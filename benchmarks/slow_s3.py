"""A read-only S3 on loopback that waits 30 ms before each answer.

It does almost no work of its own, which a full imitation would take from the cores being measured.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

DELAY_SECONDS = 0.03


@contextmanager
def slow_s3(root: Path) -> Iterator[str]:
    """Serve `root` as a bucket, and yield its URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            time.sleep(DELAY_SECONDS)
            url = urlsplit(self.path)
            if key := url.path.removeprefix("/bucket").strip("/"):
                body = (root / key).read_bytes()
            else:
                body = _listing(root, parse_qs(url.query)["prefix"][0])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with mock.patch.dict(
            os.environ,
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.server_port}",
            AWS_ACCESS_KEY_ID="dummy",
            AWS_SECRET_ACCESS_KEY="dummy",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        ):
            yield "s3://bucket"
        server.shutdown()


def _listing(root: Path, prefix: str) -> bytes:
    items = "".join(
        f"<Contents><Key>{path.relative_to(root)}</Key><Size>{path.stat().st_size}</Size>"
        "<ETag>1</ETag><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
        for path in (root / prefix).rglob("*.*")
    )
    return f"<ListBucketResult>{items}</ListBucketResult>".encode()
