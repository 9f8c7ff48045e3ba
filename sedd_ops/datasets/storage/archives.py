"""Zip and tar archives, listed and read in place."""

import io
import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import polars as pl

from sedd_ops.datasets.formats import LFS_FAULT, LFS_POINTER
from sedd_ops.datasets.storage.filesystem import Entry, Location, as_text, is_litter

# What the standard library raises for bad bytes. Trouble with a disk or network is a SeddError.
DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
)
MAX_RATIO = 200
_HARMLESS_BYTES = 64 * 2**20
_ZIP_HEADER = struct.Struct("<4s22xHH")
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED, _UTF8 = 0x1, 0x800

RAW = -1  # `packing` of a loose file, or of a member of a plain tar
STREAM = -2  # of a member of a compressed tar; values from 0 up are zip's compression methods


class Stored(NamedTuple):
    """Where a file's bytes lie: on their own, or inside an archive."""

    frame: str  # the path that users see
    size: int
    file: str  # the file that holds it, relative to the location
    version: str  # of `file`
    span: int  # the bytes of `file` to read for it
    offset: int = 0  # where they start; in a compressed tar, the place in the unpacked stream
    packing: int = RAW
    packed: int = 0  # this and `crc` are a zip member's
    crc: int = 0
    fault: str | None = None  # why it will not be read


STORED = pl.Schema(
    {name: pl.Int64 if kind is int else pl.String for name, kind in Stored.__annotations__.items()}
)


def list_members(location: Location, archive: Entry) -> Iterator[Stored]:
    """The files in an archive, with `frame` relative to it. Raises one of `DAMAGE`."""
    is_zip = location.name(archive.path).lower().endswith(".zip")
    if archive.fault:
        raise OSError(archive.fault)
    with location.open(archive.path, archive.version, 0, archive.size) as file:
        if archive.size < 1024 and file.read().startswith(LFS_POINTER):
            raise OSError(LFS_FAULT)
        file.seek(0)
        for member in (_zip_members if is_zip else _tar_members)(file, archive):
            parts = member.frame.replace("\\", "/").split("/")
            path = "/".join(part for part in parts if part not in ("", ".", ".."))
            if parts[-1] and path and not is_litter(path):
                yield member._replace(frame=as_text(path))


def open_zip_member(file: IO[bytes], member: Stored) -> IO[bytes]:
    """Unpacks from `file`, which starts at the member's header. The CRC is checked at the end."""
    file.seek(zip_data_start(file))
    info = zipfile.ZipInfo(member.frame)
    info.compress_type, info.CRC = member.packing, member.crc
    info.compress_size, info.file_size = member.packed, member.size
    return zipfile.ZipExtFile(file, "r", info)  # type: ignore[return-value]


def zip_data_start(file: IO[bytes]) -> int:
    signature, name, extra = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
    if signature != b"PK\x03\x04":
        raise zipfile.BadZipFile("bad member header")
    return _ZIP_HEADER.size + name + extra


def open_tar_member(tar: tarfile.TarFile, member: Stored) -> IO[bytes]:
    info = tarfile.TarInfo()
    info.offset_data, info.size = member.offset, member.size
    return tar.extractfile(info) or io.BytesIO()


def _is_bomb(size: int, packed: int) -> bool:
    return size > max(_HARMLESS_BYTES, MAX_RATIO * packed)


def _zip_members(file: IO[bytes], archive: Entry) -> Iterator[Stored]:
    with zipfile.ZipFile(file) as zipped:
        infos = sorted(zipped.infolist(), key=lambda info: info.header_offset)
        ends = [info.header_offset for info in infos[1:]] + [zipped.start_dir]
    for info, end in zip(infos, ends, strict=False):
        name = info.filename
        if not name.isascii() and not info.flag_bits & _UTF8:
            with suppress(UnicodeError):  # macOS and Info-ZIP write UTF-8 without saying so
                name = name.encode("cp437").decode()
        yield Stored(
            name,
            info.file_size,
            archive.path,
            archive.version,
            span=min(end - info.header_offset, info.compress_size + 2**18),
            offset=info.header_offset,
            packing=info.compress_type,
            packed=info.compress_size,
            crc=info.CRC,
            fault=_zip_fault(info),
        )


def _zip_fault(info: zipfile.ZipInfo) -> str | None:
    if info.header_offset < 0:
        return "the start of its archive is missing"
    if info.flag_bits & _ENCRYPTED:
        return "encrypted"
    if info.compress_type not in _ZIP_METHODS:
        return "packed by an unsupported zip method"
    if _is_bomb(info.file_size, info.compress_size):
        return f"archive bomb: unpacks to over {MAX_RATIO} times its size"
    return None


def _tar_members(file: IO[bytes], archive: Entry) -> Iterator[Stored]:
    with open_tar(file) as tar:
        compressed = tar.fileobj is not file
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            # Checked before the next header is sought, which would unpack all that lies between.
            if compressed and _is_bomb(tar.offset, archive.size):
                raise tarfile.ReadError(f"a bomb: it unpacks to over {MAX_RATIO} times its size")
            if info.isreg() and not info.issparse():
                span, packing = (archive.size, STREAM) if compressed else (info.size, RAW)
                where = (archive.path, archive.version, span, info.offset_data, packing)
                yield Stored(info.name, info.size, *where)
        # tarfile takes a cut or garbled header for the end. Reading on also checks gzip's CRC.
        whole = tar.fileobj.tell() == tar.offset + tarfile.BLOCKSIZE
        if not whole or tar.fileobj.read(2**20).strip(b"\0"):
            raise tarfile.ReadError("it breaks off before its end")


def open_tar(file: IO[bytes]) -> tarfile.TarFile:
    try:
        return tarfile.open(fileobj=file)
    except tarfile.ReadError:  # its message has a line for each kind of compression
        raise tarfile.ReadError("not a tar file") from None
