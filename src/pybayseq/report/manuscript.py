"""What a manuscript needs: the methods in words, their references, and how to run them again."""

import shlex
from dataclasses import asdict
from typing import Any

from pybayseq.errors import listing
from pybayseq.io.references import GIVEN, GIVEN_SIZES
from pybayseq.methods import find_method
from pybayseq.model.analysis import Analysis
from pybayseq.model.summary import percent
from pybayseq.options import Options

_TMM_PAPER = (
    "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression "
    "analysis of RNA-seq data. Genome Biology 11:R25."
)
_NORMALIZATIONS = {
    "tmm": ("the trimmed mean of M values", _TMM_PAPER),
    "counted-tmm": ("the trimmed mean of M values over well-counted features", _TMM_PAPER),
    "median-ratio": (
        "the median of ratios",
        "Anders S, Huber W (2010). Differential expression analysis for sequence count data. "
        "Genome Biology 11:R106.",
    ),
    "upper-quartile": (
        "each sample's upper quartile",
        "Bullard JH, Purdom E, Hansen KD, Dudoit S (2010). Evaluation of statistical methods for "
        "normalization and differential expression in mRNA-Seq experiments. BMC Bioinformatics "
        "11:94.",
    ),
    "quantile-sum": ("the sum of each sample's non-zero counts up to their upper quartile",),
    "total": ("each sample's total count",),
}
_BENJAMINI_HOCHBERG = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300."
)
_IN_MEMORY = (("lengths", GIVEN), ("tx2gene", GIVEN), ("library_sizes", GIVEN_SIZES))
_TOLD_IN_WORDS = {
    *("group", "groups", "reference", "adjust", "method", "normalize", "library_sizes"),
    *("controls", "lengths", "as_counts", "fdr"),
}


def methods_paragraph(fit: Analysis, version: str) -> tuple[str, list[str]]:
    """The paragraph, and the references that its numbers point to."""
    options, method = fit.options, find_method(fit.options.method)
    references: dict[str, tuple[int, str]] = {}

    def cite(*works: str) -> str:
        """A work is known by its first author and year, however it is spelled out."""
        keys = [(x.split()[0] + "".join(filter(str.isdigit, x))[:4], x) for x in works]
        numbers = [references.setdefault(key, (len(references) + 1, x))[0] for key, x in keys]
        return f" [{', '.join(map(str, numbers))}]" if numbers else ""

    features, samples = fit.experiment.counts.shape
    given = _given(asdict(options))
    settings = "".join(
        f", {name}={_plain(x)}" for name, x in given.items() if name not in _TOLD_IN_WORDS
    )
    sentences = [
        f"Counts of {features:,} features in {samples:,} samples from {len(fit.groups)} groups "
        f"were analysed with pybayseq {version} (method {options.method}{settings})."
    ]
    if options.library_sizes:
        sizes = "Library sizes were supplied with the samples"
    else:
        name, *works = _NORMALIZATIONS[options.normalize or method.normalize]
        controls = f" from {len(options.controls):,} control features" if options.controls else ""
        sizes = f"Library sizes were estimated{controls} by {name}{cite(*works)}"
    refined = fit.outcome.library_sizes is not None
    sentences.append(f"{sizes}{', and refined within the model' * refined}.")
    if fit.experiment.counts.lengths is not None:
        sentences.append("Expected counts were scaled by feature length.")
    sentences.append(f"{method.description.removesuffix('.')}{cite(*method.citations)}.")
    if options.adjust:
        sentences.append(
            f"The model was adjusted for {listing(options.adjust, len(options.adjust))}."
        )
    control = (
        f"by the method of Benjamini and Hochberg{cite(_BENJAMINI_HOCHBERG)}"
        if "pvalue" in fit.outcome.columns
        else "as the mean posterior probability of no difference among the features called"
    )
    sentences.append(
        f"Features were called at a false discovery rate of {percent(options.fdr)}, "
        f"computed {control}."
    )
    return " ".join(sentences), [work for _, work in references.values()]


def reproduction(command: str, arguments: dict[str, Any], options: dict[str, Any]) -> str:
    """The shell command; or the Python call, if an input was not a file.

    `arguments` are those beside the options, as `Counts.arguments` holds them.
    """
    keywords = {**arguments, **_given(options)}
    files = keywords.pop("counts", None)
    if "method" in options:
        keywords["method"] = options["method"]  # a default may change between releases
    tables = {k: _Name(k) for k, v in keywords.items() if v is None or (k, v) in _IN_MEMORY}
    if files is None or tables:
        first = _Name("counts") if files is None else files[0] if len(files) == 1 else files or None
        parts = [repr(first), *(f"{k}={v!r}" for k, v in (keywords | tables).items())]
        return f"pybayseq.{'fit' if command == 'run' else command}({', '.join(parts)})"
    words = ["pybayseq", command, *(f"./{x}" if x.startswith("-") else x for x in files)]
    for name, value in {**keywords, "out": "reproduced"}.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif (text := _plain(value)).startswith("-"):
            words.append(f"--{flag}={text}")
        else:
            words += [f"--{flag}", text]
    return shlex.join(words)


class _Name(str):
    """Stands in a call for a table that the user had in memory."""

    def __repr__(self) -> str:
        return str(self)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were set and can change a result."""
    defaults = asdict(Options())
    return {k: v for k, v in options.items() if v != defaults.get(k) and k != "threads"}


def _plain(value: Any) -> str:
    """As the command line spells it."""
    if isinstance(value, list | tuple):
        return ",".join(str(item).replace(",", r"\,") for item in value)
    return str(value)
