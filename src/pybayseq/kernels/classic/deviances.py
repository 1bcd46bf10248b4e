"""Weighted sums of a row's unit deviances, with weights read from a table."""

from pybayseq.arrays import Floats
from pybayseq.kernels.jit import kernel

_LEAST_RESIDUAL = 1e-4  # a sample whose leverage is closer to 1 has no residual


@kernel
def weigh_deviances(
    units: Floats, leverages: Floats, places: Floats, table: Floats, out: Floats
) -> None:
    """Each row's sum(w * unit deviance) and sum(d * (1 - leverage)), into `out` (2 x rows).

    A cell's w and d are the two columns of `table`, interpolated at the fractional row `places`.
    """
    last = len(table) - 1.001
    for row in range(len(units)):
        deviance = df = 0.0
        for i in range(units.shape[1]):
            residual = 1 - leverages[row, i]
            if residual >= _LEAST_RESIDUAL:
                place = min(places[row, i], last) if places[row, i] > 0 else 0.0
                j = int(place)
                t = place - j
                deviance += units[row, i] * (table[j, 0] + t * (table[j + 1, 0] - table[j, 0]))
                df += residual * (table[j, 1] + t * (table[j + 1, 1] - table[j, 1]))
        out[0, row], out[1, row] = deviance, df
