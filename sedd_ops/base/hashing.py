"""Stable digests for cache keys, fingerprints and seeds."""

import json
from functools import cache
from pathlib import Path

import xxhash


def checksum(content: bytes | memoryview) -> str:
    """The identity of a frame's or a file's bytes."""
    return xxhash.xxh3_128_hexdigest(content)


def fingerprint(*parts: object) -> str:
    """A short digest of JSON-like values, equal across processes and machines."""
    return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())


def seed_from(*parts: object) -> int:
    """A seed for `numpy.random.default_rng` that depends on `parts` alone."""
    return int(fingerprint(*parts), 16)


@cache
def code_version() -> str:
    """A digest of this package's source, which also tells apart two commits of one release."""
    package = Path(__file__).parents[1]
    return fingerprint(sorted(file.read_text("utf-8") for file in package.rglob("*.py")))
