"""Run serial kernels over fixed blocks of features on a pool of threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, the blocks done and the blocks in all."""


def thread_count(wanted: int | None) -> int:
    """As many as are wanted; by default, the cores that this process may run on."""
    return wanted or os.process_cpu_count() or 1


def block_size(cost: float) -> int:
    """Rows to a block, given a row's cost in nanoseconds: about 8 ms of work, in whole vectors."""
    return 16 * max(1, round(8e6 / 16 / cost))


@dataclass(frozen=True)
class Pool:
    """Threads live for one step only, so there is no state for a fork to inherit."""

    threads: int = 1
    progress: Progress | None = None

    def map[Result](
        self, step: str, work: Callable[[slice], Result], rows: int, block: int = 1024
    ) -> list[Result]:
        """`work` on each block of rows, with the results in block order.

        Blocks do not depend on the number of threads, so neither does a sum over the results.
        An interrupt waits only for the blocks under way.
        """
        blocks = [slice(start, min(start + block, rows)) for start in range(0, rows, block)]
        executor = ThreadPoolExecutor(self.threads) if min(self.threads, len(blocks)) > 1 else None
        results: list[Result] = []
        try:
            for result in executor.map(work, blocks) if executor else map(work, blocks):
                results.append(result)
                if self.progress:
                    self.progress(step, len(results), len(blocks))
        finally:
            if executor:
                executor.shutdown(cancel_futures=True)
        return results
