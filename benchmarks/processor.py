"""How well the hot loops use the processor, with its own instructions and with AVX2 only.

    python -m benchmarks.processor

The peak is measured: a loop of independent fused multiply-adds. The other rates count only the
arithmetic that the formulas need, so they are lower bounds.
"""

from benchmarks import timing  # isort: skip

import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

from pybayseq.kernels.bayseq.marginals import set_marginals
from pybayseq.kernels.elementary import exp, log1p
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.joint.difference import profiles
from pybayseq.kernels.joint.reduce import reduce_rows
from pybayseq.kernels.lanes import WIDTH, splat, total, view
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.structure import Structure
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design
from validation.peers import fit

REPEATS = 2_000_000


@kernel
def multiply_add(x, repeats):
    a, b, c = splat(x), splat(2 * x), splat(3 * x)
    for _ in range(repeats):
        a, b, c = a * x + x, b * x + x, c * x + x
    return total(a + b + c)


@kernel
def wider_multiply_add(x, repeats):
    a, b, c, d, e, f = (
        splat(x),
        splat(2 * x),
        splat(3 * x),
        splat(4 * x),
        splat(5 * x),
        splat(6 * x),
    )
    for _ in range(repeats):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
    return total(a + b + c + d + e + f)


@kernel
def exp_and_log(values, repeats):
    result = splat(0)
    for i in range(repeats):
        result += log1p(exp(view(values)[i & 63]))
    return total(result)


def newton_rate(n=64, p=8, rows=2000):
    """One step of `joint`'s fit: the means, the information matrix, the scores and new means."""
    rng = np.random.default_rng(0)
    design = Design(("a", "b"), 0, np.arange(n) * 2 // n, rng.normal(size=(n, p)))
    counts = rng.poisson(50, (rows, n)).astype(float)
    table = Rows(counts, np.ones((1, n)), np.ones(rows), np.arange(rows))
    data = Data.of(table, design, Structure.of_sizes(np.zeros(n), 2))
    nodes, none = np.full((rows, WIDTH), -3.0), np.empty((0, 0), np.int64)
    inputs = data.cells, data.covariates, data.membership, none, data.drift, nodes
    one_step = partial(reduce_rows, *inputs, nodes[:0], 1e99, data.reduce(nodes))
    each_cell = p * (p + 1) + 4 * p + 12 + 2 * (2 * p + 18) + 12
    return rows * n * WIDTH * each_cell / timing.seconds(one_step)


def packed_share(function):
    """Of the kernel's double-precision arithmetic instructions, those on whole vector registers."""
    text = function.inspect_asm(function.signatures[0])
    kinds = re.findall(r"\bv(?:fn?m(?:add|sub)\d+|add|sub|mul|div|sqrt)([ps])d\b", text)
    return f"{kinds.count('p') / len(kinds):.0%}"


def measure():
    counts, sheet = timing.simulated(20_000, 12)
    times = {
        f"{m}, 20,000 x 12, seconds": timing.seconds(lambda m=m: fit(counts, sheet, method=m))
        for m in ("joint", "bayseq", "edger-ql")
    }
    peak = max(
        2 * chains * WIDTH * REPEATS / timing.seconds(lambda f=f: f(0.5, REPEATS))
        for f, chains in ((multiply_add, 3), (wider_multiply_add, 6))
    )
    values = np.linspace(-3, 3, 64 * WIDTH)
    elementary = 62 * WIDTH * REPEATS / timing.seconds(lambda: exp_and_log(values, REPEATS))
    return {
        "Peak, GFLOP/s": peak / 1e9,
        "exp and log1p, share of the peak": f"{elementary / peak:.0%}",
        "Newton step of joint, share of the peak": f"{newton_rate() / peak:.0%}",
        **{
            f"Packed arithmetic in {f.__name__}": packed_share(f)
            for f in (reduce_rows, profiles, set_marginals)
        },
        **times,
    }


def in_new_process(**variables):
    with tempfile.TemporaryDirectory() as cache:  # cached code cannot show its assembly
        environment = os.environ | variables | {"NUMBA_CACHE_DIR": cache}
        return json.loads(
            subprocess.check_output(
                [sys.executable, "-m", __spec__.name, "measure"], env=environment
            )
        )


if __name__ == "__main__" and sys.argv[1:]:
    print(json.dumps(measure()))
elif __name__ == "__main__":
    own, avx2 = in_new_process(), in_new_process(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="")
    timing.print_table(["", "This processor", "AVX2"], ((key, own[key], avx2[key]) for key in own))
