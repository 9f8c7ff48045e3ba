"""An S3 server on loopback, for any test that asks for the `s3` fixture."""

import itertools
import logging
import os
from pathlib import Path

import pytest

SECRET_KEY = "dummy/secret+key"


class S3:
    def __init__(self, endpoint: str):
        import boto3

        self.endpoint = endpoint
        self.client = boto3.Session().client("s3", endpoint_url=endpoint)
        self._numbers = itertools.count()

    def bucket(self) -> str:
        """The URL of a new, empty bucket."""
        name = f"bucket-{next(self._numbers)}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def put(self, url: str, content: bytes) -> None:
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def upload(self, path: Path) -> str:
        """Copies a file or a folder into a new bucket, and returns the copy's URL."""
        url = f"{self.bucket()}/{path.name}"
        if path.is_file():
            self.put(url, path.read_bytes())
        for file in filter(Path.is_file, path.rglob("*")):
            self.put(f"{url}/{file.relative_to(path).as_posix()}", file.read_bytes())
        return url


@pytest.fixture(scope="session")
def s3():
    """Points this process and its children at the server, and away from any real account."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
        }.items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield S3(endpoint)
        server.stop()
