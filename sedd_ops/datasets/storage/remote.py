"""Locations behind fsspec. S3 has a path of its own, for paged listings and conditional reads."""

from collections.abc import Iterator
from typing import Any

import fsspec
from fsspec.asyn import sync

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import map_ahead
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.storage.filesystem import Entry, Location, is_litter

ATTEMPTS = 5
_COLD_STORAGE = ("GLACIER", "DEEP_ARCHIVE")


def locate_url(url: str) -> Location:
    kind, options = RemoteLocation, {}
    if url.startswith(("s3://", "s3a://")):
        if redact(url) != url:
            raise SeddError(
                f"{redact(url)} has credentials in its URL: take them out, and set "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            )
        kind = S3Location
        options["config_kwargs"] = {
            "max_pool_connections": kind.readers,
            "retries": {"mode": "standard", "total_max_attempts": ATTEMPTS},
        } | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    try:
        filesystem, root = fsspec.core.url_to_fs(url, **options)
    except Exception as error:  # each protocol has errors of its own
        raise SeddError(
            redact(f"{url} cannot be opened ({error}): check the URL and its protocol.")
        ) from None
    return kind(redact(url).rstrip("/"), filesystem, root.rstrip("/"))


class RemoteLocation(Location):
    readers = 16
    block_bytes = 2**21

    def __init__(self, address: str, filesystem: Any, root: str) -> None:
        super().__init__(address)
        self._filesystem, self._root = filesystem, root

    def _walk(self) -> Iterator[Entry]:
        self._filesystem.invalidate_cache()
        top = self._filesystem.info(self._root)
        if top["type"] == "file":
            yield _entry("", top)
            return
        for name, info in self._filesystem.find(self._root, detail=True).items():
            path = name.removeprefix(self._root).lstrip("/")
            if not is_litter(path):
                yield _entry(path, info)

    def _look_at(self, path: str) -> Entry | None:
        self._filesystem.invalidate_cache()
        info = self._filesystem.info(self._join(path))
        return _entry(path, info) if info["type"] == "file" else None

    def _read(self, path: str, version: str, start: int, size: int) -> bytes | None:
        return self._filesystem.cat_file(self._join(path), start=start, end=start + size)

    def _join(self, path: str) -> str:
        return f"{self._root}/{path}" if path else self._root


class S3Location(RemoteLocation):
    def has_uploads_in_progress(self) -> bool:
        bucket, _, key = self._root.partition("/")
        try:
            uploads = self._call("list_multipart_uploads", Bucket=bucket, Prefix=key)
        except OSError:  # it takes a permission of its own
            return False
        names = (upload["Key"] for upload in uploads.get("Uploads", ()))
        return any(not key or f"{name}/".startswith(f"{key}/") for name in names)

    def _walk(self) -> Iterator[Entry]:
        # Page by page: s3fs's own listing holds a kilobyte for every key until it ends.
        bucket, _, key = self._root.partition("/")
        prefix = f"{key}/" if key else ""
        found = False
        resume: dict[str, str] = {}
        while True:
            page = self._call("list_objects_v2", Bucket=bucket, Prefix=prefix, **resume)
            cold = []
            for item in page.get("Contents", ()):
                found, path = True, item["Key"].removeprefix(prefix)
                if item["Key"].endswith("/") or is_litter(path):
                    continue
                if item.get("StorageClass") in _COLD_STORAGE:
                    cold.append(path)
                else:
                    moment = item["LastModified"].timestamp()
                    yield Entry(path, item["Size"], item["ETag"], moment, moment)
            # Only an object's own header says whether it has been restored.
            yield from map_ahead(self._look_at, cold, threads=self.readers, ahead=self.readers)
            if not page.get("IsTruncated"):
                break
            resume = {"ContinuationToken": page["NextContinuationToken"]}
        if key and not found:
            yield self._look_at("")

    def _look_at(self, path: str) -> Entry:
        bucket, _, key = self._join(path).partition("/")
        if not key:
            raise FileNotFoundError(bucket)
        head = self._call("head_object", Bucket=bucket, Key=key)
        is_restored = 'ongoing-request="false"' in head.get("Restore", "")
        is_cold = head.get("StorageClass") in _COLD_STORAGE and not is_restored
        fault = "in Glacier storage: restore it" if is_cold else None
        moment = head["LastModified"].timestamp()
        return Entry(path, head["ContentLength"], head["ETag"], moment, moment, fault)

    def _read(self, path: str, version: str, start: int, size: int) -> bytes | None:
        bucket, _, key = self._join(path).partition("/")
        wanted = {"Range": f"bytes={start}-{start + size - 1}", "IfMatch": version}
        for _attempt in range(ATTEMPTS):
            try:
                body = self._call("get_object", Bucket=bucket, Key=key, **wanted)["Body"]
            except OSError as error:
                # s3fs gives the same errno to a failed condition and to an expired token.
                answer = getattr(error.__cause__, "response", {})
                if answer.get("Error", {}).get("Code") in ("PreconditionFailed", "InvalidRange"):
                    return None
                raise
            try:
                return sync(self._filesystem.loop, _drain, body)
            except Exception as error:  # the client retries requests, but not a broken download
                broken = error
        raise broken

    def _call(self, method: str, **arguments: Any) -> dict[str, Any]:
        return self._filesystem.call_s3(method, **self._filesystem.req_kw, **arguments)


async def _drain(body: Any) -> bytes:
    try:
        return await body.read()
    finally:
        body.close()


def _entry(path: str, info: dict[str, Any]) -> Entry:
    names = ("etag", "ETag", "mtime", "updated", "last_modified", "created")
    version = str(next((info[name] for name in names if info.get(name)), ""))
    moment: Any = info.get("mtime") or info.get("last_modified") or info.get("created") or 0
    seconds = float(moment) if isinstance(moment, int | float) else moment.timestamp()
    return Entry(path, info["size"], version, seconds, seconds)
