"""Pack a page's data small: JSON for the structure, and one compressed buffer for its arrays.

page/unpack.js is the other half.
"""

import json
import zlib
from base64 import b64encode
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from pybayseq.arrays import Array, Floats
from pybayseq.report.chart import Chart, Cloud

_GRID = 90  # cells along each axis: on the page, about one point wide
_SAMPLED = 2_500


def compress(content: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    stream = zlib.compressobj(1, strategy=strategy)
    return b64encode(stream.compress(content) + stream.flush()).decode()


def pack(content: Any) -> dict[str, str]:
    """Charts become objects with a `kind`, and arrays become places in the buffer."""
    buffer = bytearray()

    def encode(value: Any) -> Any:
        if is_dataclass(value):
            return {"kind": type(value).__name__, **vars(_lighten(value))}
        if not isinstance(value, np.ndarray):
            return value.item()
        flat = np.ascontiguousarray(value, value.dtype.newbyteorder("<")).reshape(-1)
        if flat.dtype.kind != "f":
            flat = flat.astype("<i4")
        place = {"array": flat.dtype.name, "start": len(buffer), "shape": value.shape}
        # All first bytes, then all second bytes: the high ones repeat, and so compress.
        buffer.extend(flat.view(np.uint8).reshape(-1, flat.itemsize).T.tobytes())
        return place

    text = json.dumps(content, default=encode, allow_nan=False, separators=(",", ":"))
    return {"structure": compress(text.encode()), "arrays": compress(bytes(buffer), zlib.Z_RLE)}


def rounded(values: Array) -> Array:
    """Single precision with the last byte cleared: good to one part in 65,000."""
    bits = np.where(np.isnan(values), np.nan, values).astype(np.float32).view(np.uint32)
    return ((bits + 0x80) & 0xFFFFFF00).view(np.float32)


def _lighten(value: Any) -> Any:
    """A chart with its clouds thinned and its numbers rounded, for drawing only."""
    if isinstance(value, Chart):
        clouds = [layer for layer in value.layers if isinstance(layer, Cloud)]
        others = [layer for layer in value.layers if not isinstance(layer, Cloud)]
        return replace(value, layers=[*thin(clouds, value.x.log, value.y.log), *others])
    arrays = {k: v for k, v in vars(value).items() if isinstance(v, np.ndarray)}
    return replace(value, **{k: rounded(v) for k, v in arrays.items() if v.dtype.kind == "f"})


def thin(clouds: list[Cloud], log_x: bool, log_y: bool) -> list[Cloud]:
    """The same picture from fewer points, which a browser draws quickly without WebGL.

    One point stays in every occupied cell of a grid, so no outlier is lost; and an even sample
    of all points stays, so that dense parts look dense.
    """
    total = sum(len(cloud.x) for cloud in clouds)
    if total <= _SAMPLED:
        return clouds
    x = _cells(np.concatenate([cloud.x for cloud in clouds]), log_x)
    y = _cells(np.concatenate([cloud.y for cloud in clouds]), log_y)
    parts = np.split(x * (_GRID + 1) + y, np.cumsum([len(cloud.x) for cloud in clouds]))
    thinned = []
    for cloud, cells in zip(clouds, parts, strict=False):
        holder = np.full((_GRID + 1) ** 2, -1)
        holder[cells] = np.arange(len(cells))
        kept = np.union1d(holder[holder >= 0], np.arange(0, len(cells), 1 + total // _SAMPLED))
        thinned.append(replace(cloud, x=cloud.x[kept], y=cloud.y[kept], rows=cloud.rows[kept]))
    return thinned


def _cells(values: Floats, log: bool) -> Array:
    scaled = np.log(values) if log else values
    return np.asarray((scaled - scaled.min()) / (np.ptp(scaled) or 1) * _GRID).astype(np.int64)
