"""Small linear algebra, with a problem in each lane.

A Cholesky factor is p x p by rows, with its diagonal inverted. Work goes four rows at a time where
it can, since a lone sum waits on its loads and on itself; so arrays have three rows to spare.
"""

from pybayseq.kernels.jit import inline
from pybayseq.kernels.lanes import Lanes, Vectors, maximum, short_loops, sqrt


@inline
def dot(x: Vectors, at: int, y: Vectors, start: int, count: int) -> Lanes:
    result = 0.0
    for c in range(count):
        result += x[at + c] * y[start + c]
    return result


@inline
def four_dots(
    x: Vectors, at: int, rows: Vectors, start: int, stride: int, count: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a, b, c, d = 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        value, place = x[at + i], start + i
        a, b = a + value * rows[place], b + value * rows[place + stride]
        c, d = c + value * rows[place + 2 * stride], d + value * rows[place + 3 * stride]
    return a, b, c, d


@inline
def solve_lower(factor: Vectors, first: int, last: int, p: int, x: Vectors, at: int) -> None:
    """Solve L z = x in place, for these rows of L."""
    short_loops()
    for c in range(first, last):
        x[at + c] = (x[at + c] - dot(factor, c * p, x, at, c)) * factor[c * p + c]


@inline
def solve_four(factor: Vectors, last: int, p: int, x: Vectors, start: int, stride: int) -> None:
    """As `solve_lower` from the first row, for four rows of x."""
    short_loops()
    for i in range(last):
        a, b, c, d = four_dots(factor, i * p, x, start, stride, i)
        at, inverse = start + i, factor[i * p + i]
        x[at], x[at + stride] = (x[at] - a) * inverse, (x[at + stride] - b) * inverse
        at += 2 * stride
        x[at], x[at + stride] = (x[at] - c) * inverse, (x[at + stride] - d) * inverse


@inline
def factorize(x: Vectors, p: int) -> None:
    """From a matrix's lower triangle to its Cholesky factor."""
    short_loops()
    for c in range(p):
        if c % 4 == 0:
            solve_four(x, c, p, x, c * p, p)
        solve_lower(x, c - c % 4, c, p, x, c * p)
        x[c * p + c] = 1 / sqrt(maximum(x[c * p + c] - dot(x, c * p, x, c * p, c), 1e-8))
