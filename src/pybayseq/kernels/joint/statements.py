"""The most specific ordering of the groups that is nearly certain."""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.jit import kernel


@kernel
def certain_ranks(differ: Floats, levels: Floats, doubt: float, complete: bool, out: Ints) -> None:
    """Rows x groups: ranks from the top, equal for groups that are alike, and -1 if left open.

    `differ` is rows x groups x groups, and `levels` rows x groups x (log rate, variance). A
    statement is a chain such as C > A = B. It holds if each link does, so the sum of its links'
    error probabilities bounds its own. This finds the longest with a > and a bound of `doubt`.

    Unless the patterns are `complete`, they may force a link that the counts deny. So it must also
    hold for the two groups alone, at even odds and with a standard Normal effect.
    """
    k = levels.shape[1]
    errors = np.empty((k, k, 2))  # of the links = and >
    least, back = np.empty((k, k + 1, 2)), np.empty((k, k + 1, 2, 3), np.int64)
    for row in range(len(out)):
        order = np.argsort(-levels[row, :, 0])
        out[row], least[:], end, length = -1, np.inf, -1, 0
        for j in range(k):
            least[j, 1, 0] = 0  # by last group, length, and whether there is a > yet
            for i in range(j):
                (high, first), (low, second) = levels[row, order[i]], levels[row, order[j]]
                apart, square = (
                    differ[row, order[i], order[j]],
                    (high - low) ** 2 / (first + second),
                )
                alone = 1 / (
                    1
                    + math.sqrt(1 + 1 / (first + second))
                    * math.exp(-square / 2 / (1 + first + second))
                )
                least_apart, most_apart = (
                    (apart, apart) if complete else (min(apart, alone), max(apart, alone))
                )
                above = 1 - math.erfc(math.sqrt(square / 2)) / 2
                errors[i, j, 0], errors[i, j, 1] = most_apart, 1 - least_apart * above
                for link in range(2):
                    for size in range(1, i + 2 if errors[i, j, link] <= doubt else 0):
                        for strict in range(2):
                            error = least[i, size, strict] + errors[i, j, link]
                            if error <= doubt and error < least[j, size + 1, strict | link]:
                                least[j, size + 1, strict | link] = error
                                step = back[j, size + 1, strict | link]
                                step[0], step[1], step[2] = i, strict, link
            for size in range(max(length, 2), j + 2):
                if least[j, size, 1] <= doubt and (
                    size > length or least[j, size, 1] < least[end, size, 1]
                ):
                    end, length = j, size
        rank, strict = k, 1
        for size in range(length, 0, -1):
            out[row, order[end]] = rank
            if size > 1:
                end, strict, link = back[end, size, strict]
                rank -= link
