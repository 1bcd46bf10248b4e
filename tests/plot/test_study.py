import numpy as np
import pytest

import pybayseq
from pybayseq.plot import study as figures

METHODS = ["bayseq", "edger", "edger:dispersion=common"]


@pytest.fixture(scope="module")
def study():
    designs = ["random-dispersion", "four-samples"]
    return pybayseq.study(designs, methods=METHODS, features=300, runs=1, changed=0.1, fold=8)


def test_each_method_has_its_own_line_of_its_false_discovery_rate(study):
    lines = figures.false_discoveries(study).axes[0].get_lines()
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == len(METHODS)
    at_200 = [np.interp(200, *line.get_data()) for line in lines]
    np.testing.assert_allclose(at_200, study.scores["top_false"][:3] / 200)


def test_the_venn_diagram_puts_each_number_inside_the_right_circles(study):
    ax = figures.overlaps(study, METHODS).axes[0]
    numbers = [x for x in ax.texts if x.get_text().isdigit()]
    assert sum(int(x.get_text()) for x in numbers) == 300
    for method, circle in zip(METHODS, ax.patches, strict=True):
        inside = [x for x in numbers if np.hypot(*np.subtract(x.get_position(), circle.center)) < 1]
        called = study.overlaps["features"][study.overlaps[method]].sum()
        assert sum(int(x.get_text()) for x in inside) == called
