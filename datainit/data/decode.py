"""Image files to pixels, as a viewer shows them."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import joblib
import numpy as np
import psutil
from PIL import Image, ImageOps, UnidentifiedImageError

from datainit.data.files import File
from datainit.errors import InputError, listing
from datainit.pools import pool
from datainit.progress import progress_bar

MOST_PIXELS = 120_000_000  # Above a phone camera's 108 million.
# Pillow would otherwise go by content alone, and hand PostScript to an outside program.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
CHUNK, CHUNK_BYTES = 512, 2**21
THREADED_FILES = 6000
Size = tuple[int, int]  # Height, width.


def decode(content: bytes, size: Size | None, grey: bool = False) -> Image.Image:
    """One upright grey or RGB image, stretched to `size`."""
    image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.width * image.height > MOST_PIXELS:
        raise Image.DecompressionBombError
    if size:
        image.draft(None, (max(size), max(size)))  # Either side may be the height, once turned.
    ImageOps.exif_transpose(image, in_place=True)
    image = _eight_bit(image).convert("L") if grey else _eight_bit(image)
    return image.resize(size[::-1], Image.Resampling.BILINEAR) if size else image


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # `convert` would clip these to white.
        values, top = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= top:
            raise ValueError(f"its values lie outside 0 to {top}; save it with 8 or 16 bits")
        return Image.fromarray(np.rint(values * (255 / top)).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def decode_all(files: list[File], size: Size | None, grey: bool = False) -> np.ndarray:
    """All the files as uint8 N×C×H×W: one channel if every image is grey, else three."""
    shape = size or _own_size(files[0])
    _require_memory(len(files), *shape)
    pixels, faults, all_grey = np.empty((len(files), 3, *shape), np.uint8), [], True
    chunks = [*_chunks(files)]
    # Threads start at once, but queue for the interpreter between the short calls into Pillow.
    threaded = len(files) <= THREADED_FILES
    workers = pool(-1, prefer="threads" if threaded else "processes", return_as="generator")
    # A thread reads its own files. A process is sent their bytes, since a zip cannot be shared.
    send: Any = iter if threaded else list
    work = (
        joblib.delayed(_decode_chunk)(send(map(_read, part)), len(part), size, shape, grey)
        for part in (files[rows] for rows in chunks)
    )
    with progress_bar(total=len(files), desc="Reading", unit="image") as bar:
        for rows, (chunk, reasons, is_grey) in zip(chunks, workers(work), strict=True):
            pixels[rows] = chunk
            faults += [f"{files[rows.start + row].name}: {text}" for row, text in reasons.items()]
            all_grey &= is_grey
            bar.update(len(chunk))
    if faults:
        raise InputError(listing("Unreadable images", faults))
    return pixels[:, :1].copy() if all_grey else pixels


def _chunks(files: list[File]) -> Iterator[slice]:
    """Runs of files, long enough to be worth sending and short enough to hold in memory."""
    start = held = 0
    for stop, file in enumerate(files, 1):
        held += file.size
        if stop - start == CHUNK or held >= CHUNK_BYTES or stop == len(files):
            yield slice(start, stop)
            start, held = stop, 0


def _read(file: File) -> bytes | str:
    """The content, or why it cannot be had."""
    try:
        return file.read()
    except Exception as error:  # Each of a zip's compression methods has errors of its own.
        return _reason(error)


def _decode_chunk(
    contents: Iterable[bytes | str], count: int, size: Size | None, shape: Size, grey: bool
) -> tuple[np.ndarray, dict[int, str], bool]:
    pixels, faults, all_grey = np.empty((count, *shape, 3), np.uint8), {}, True
    for row, content in enumerate(contents):
        try:
            if isinstance(content, str):
                raise OSError(content)
            image = decode(content, size, grey)
            if image.size != shape[::-1]:
                raise ValueError("its size differs from the first image's; set size")
        except Exception as error:  # Each of Pillow's decoders has errors of its own.
            faults[row] = _reason(error)
            continue
        pixels[row] = np.frombuffer(image.tobytes(), np.uint8).reshape(*shape, -1)
        all_grey &= image.mode == "L"
    return pixels.transpose(0, 3, 1, 2), faults, all_grey


def _own_size(file: File) -> Size:
    try:
        return decode(file.read(), None).size[::-1]
    except Exception as error:
        raise InputError(
            listing("Unreadable images", [f"{file.name}: {_reason(error)}"])
        ) from error


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"over the limit of {MOST_PIXELS // 10**6} million pixels; shrink it"
    if isinstance(error, UnidentifiedImageError):
        return "damaged, or in a format that Pillow cannot read; save it as JPEG or PNG"
    return getattr(error, "strerror", None) or str(error)


def _require_memory(count: int, height: int, width: int) -> None:
    needed, allowed = count * 3 * height * width, psutil.virtual_memory().available // 2
    if needed > allowed:
        raise InputError(
            f"{count:,} images of {height}×{width} need {needed / 2**30:.1f} GiB, over half of the "
            f"free memory. Set size to {int((allowed / count / 3) ** 0.5)} or less."
        )
