"""The sums that a local regression needs."""

from pybayseq.arrays import Floats
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.lanes import WIDTH, splat, total, view, where

_REACH = 0.999  # so that rounding cannot give weight to a point on the rim


@kernel
def local_moments(
    x: Floats, y: Floats, weights: Floats, centres: Floats, radii: Floats, out: Floats
) -> None:
    """For each centre, the sums of w, w u, w u^2, w y and w y u, into `out` (centres x 5).

    u = (x - centre) / radius, and w is the weight times the tricube (1 - |u|^3)^3. x is sorted, and
    the three arrays are padded to whole vectors with weights of zero.
    """
    xs, ys, ws = view(x), view(y), view(weights)
    for index in range(len(centres)):
        centre, radius = centres[index], radii[index]
        w0 = w1 = w2 = y0 = y1 = splat(0)
        for i in range(len(x) // WIDTH):
            if x[i * WIDTH] < centre + radius and x[i * WIDTH + WIDTH - 1] > centre - radius:
                u = (xs[i] - centre) * (1 / radius)
                cube = where(abs(u) < _REACH, 1 - u * u * abs(u), 0.0)
                w = ws[i] * cube * cube * cube
                w0, w1, w2 = w0 + w, w1 + w * u, w2 + w * u * u
                y0, y1 = y0 + w * ys[i], y1 + w * ys[i] * u
        out[index, 0], out[index, 1], out[index, 2] = total(w0), total(w1), total(w2)
        out[index, 3], out[index, 4] = total(y0), total(y1)
