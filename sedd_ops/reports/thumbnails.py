"""Thumbnails embedded in a page, within the page's size."""

import base64
from collections.abc import Sequence

import numpy as np

from sedd_ops.reports.inputs import Pictures

PAGE_BYTES = 7_500_000


class Album:
    """Hands out one page's pictures as data URLs, and stops when the page would grow too large."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        self._room = PAGE_BYTES

    def urls(self, dataset: str, frames: Sequence[str]) -> list[str | None]:
        if not frames:
            return []
        return [self._url(jpeg) for jpeg in self._pictures.thumbnails(dataset, frames)]

    def _url(self, jpeg: bytes | None) -> str | None:
        url = "data:image/jpeg;base64," + base64.b64encode(jpeg or b"").decode()
        if not jpeg or len(url) > self._room:
            return None
        self._room -= len(url)
        return url


def evenly(count: int, most: int) -> list[int]:
    """At most `most` positions, spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
