"""Turn the columns named in `adjust` into a matrix of covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, listing
from pybayseq.model.design import column_of, numbers_in, sorted_labels

_MISSING = {"na", "nan", "n/a", "null", "none", "?", "-", "."}


@dataclass(frozen=True)
class Term:
    """One column of the sheet, as columns of the model matrix."""

    column: str
    names: list[str]
    matrix: Floats
    note: str


def covariate_terms(sheet: pd.DataFrame, adjust: Sequence[str], membership: Ints) -> list[Term]:
    """The terms, less any columns that others imply. Confounding with groups is refused."""
    terms = [_term(sheet, request) for request in dict.fromkeys(adjust)]
    groups = np.eye(membership.max() + 1)[membership]
    if _confounded(groups, terms):
        for term in list(terms):  # keep only the terms that the fault needs
            if _confounded(groups, rest := [other for other in terms if other is not term]):
                terms = rest
        raise InputError(
            f"The groups are confounded with {listing(term.column for term in terms)}: a "
            "difference between groups cannot be told from its effect. Leave it out of adjust, or "
            "compare only groups that share its values."
        )
    basis = np.full((len(membership), 1), len(membership) ** -0.5)
    independent = []
    for term in terms:
        kept = []
        for index, column in enumerate(term.matrix.T):
            residual = column - basis @ (basis.T @ column)
            if (norm := np.linalg.norm(residual)) > 1e-7:
                basis = np.column_stack([basis, residual / norm])
                kept.append(index)
        note = term.note if kept else f"Adjusting for {term.column!r} adds nothing here."
        independent.append(
            Term(term.column, [term.names[i] for i in kept], term.matrix[:, kept], note)
        )
    return independent


def _confounded(groups: Floats, terms: Sequence[Term]) -> bool:
    covariates = np.hstack([np.ones((len(groups), 1)), *(term.matrix for term in terms)])
    rank = np.linalg.matrix_rank
    return (
        bool(terms)
        and rank(np.hstack([groups, covariates])) < rank(covariates) + groups.shape[1] - 1
    )


def _term(sheet: pd.DataFrame, request: str) -> Term:
    name, _, kind = request.rpartition(":")
    if request in sheet.columns or kind not in ("slope", "category"):
        name, kind = request, ""
    text = column_of(sheet, name)
    numbers, levels = numbers_in(text), sorted_labels(text)
    if kind != "category" and numbers is None:
        _refuse_gaps(name, text)
    if kind == "slope" and numbers is None:
        raise InputError(f"Column {name!r} cannot be a slope: it holds {listing(levels)}.")
    if numbers is not None and (kind == "slope" or (not kind and _is_measurement(numbers))):
        scaled = (numbers - numbers.mean()) / (numbers.std() or 1)
        note = f"Adjusted for {name!r} as a slope; write {name}:category if its numbers are labels."
        return Term(name, [name], scaled[:, None], note)
    indicators = text.to_numpy(object)[:, None] == np.array(levels[1:], dtype=object)
    other = "" if numbers is None or len(levels) < 3 else f"; write {name}:slope for a trend"
    note = f"Adjusted for {name!r} as {len(levels)} categories{other}."
    return Term(name, [f"{name}={level}" for level in levels[1:]], indicators.astype(float), note)


def _refuse_gaps(name: str, text: pd.Series[str]) -> None:
    """Refuse a column of numbers with a few marked as missing, or typed as words."""
    gaps = np.array([numbers_in([label]) is None for label in text])
    numbers = numbers_in(text[~gaps])
    if numbers is None or not len(numbers):
        return
    if text[gaps].str.lower().isin(_MISSING).all() or (
        gaps.mean() < 0.5 and _is_measurement(numbers)
    ):
        raise InputError(
            f"Column {name!r} holds numbers, but none for {listing(text.index[gaps])}. "
            f"Fill them in, or write {name}:category if each value is a label."
        )


def _is_measurement(numbers: Floats) -> bool:
    """Numbers are labels instead if they are whole and most samples share theirs with another."""
    _, sizes = np.unique(numbers, return_counts=True)
    shared = sizes[sizes > 1].sum() / len(numbers)
    return len(sizes) > 2 and bool((numbers != np.rint(numbers)).any() or shared < 2 / 3)
