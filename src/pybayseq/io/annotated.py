"""AnnData: read counts from one, in memory or on disk, and write results back."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pybayseq.errors import InputError, UsageError, listing
from pybayseq.io.intake import Intake, unreadable
from pybayseq.model.analysis import Analysis

if TYPE_CHECKING:
    from pybayseq.io.cells import Cells


def is_anndata(source: Any) -> bool:
    return "anndata" in sys.modules and isinstance(source, sys.modules["anndata"].AnnData)


@contextmanager
def needs_extra(path: Path) -> Iterator[None]:
    """Around the imports that HDF5 files need."""
    try:
        yield
    except ImportError as error:
        raise UsageError(f"Reading {path} needs: pip install 'pybayseq[anndata]'.") from error


@contextmanager
def open_cells(source: Any, intake: Intake) -> Iterator[Cells]:
    """The chosen layer of an AnnData or an .h5ad file. A file's matrix stays on disk."""
    from pybayseq.io.cells import Cells

    if is_anndata(source):
        name, places = "The AnnData", dict.fromkeys(filter(None, source.layers), source)
        layer, advice = _layer(name, places, source.raw is not None, source.X is not None, intake)
        holder = source.raw if layer == "raw" and layer not in places else source
        matrix = source.layers[layer] if layer in places else holder.X
        yield Cells(name, matrix, source.obs, holder.var.copy(), advice)
        return
    with needs_extra(source):
        import h5py
        from anndata.io import read_elem, sparse_dataset
    intake.record(source)
    with unreadable(source, "AnnData", Exception), h5py.File(source, "r") as file:
        name, places = str(source), file.get("layers", {})
        layer, advice = _layer(name, places, "raw/X" in file, "X" in file, intake)
        holder = file["raw"] if layer == "raw" and layer not in places else file
        matrix = places[layer] if layer in places else holder["X"]
        matrix = sparse_dataset(matrix) if isinstance(matrix, h5py.Group) else matrix
        yield Cells(name, matrix, read_elem(file["obs"]), read_elem(holder["var"]), advice)


def _layer(
    name: str, layers: Mapping[str, Any], has_raw: bool, has_x: bool, intake: Intake
) -> tuple[str, str]:
    """The layer to read, and advice on the others."""
    choices = list(dict.fromkeys([*["X"] * has_x, *layers, *["raw"] * has_raw]))
    if (layer := intake.reading.layer or "X") not in choices:
        raise InputError(f"{name} has no layer {layer!r}. It has {listing(choices) or 'none'}.")
    others = listing(x for x in choices if x != layer)
    return layer, others and f"Set layer (--layer) to the one that has them: {others}. "


def write_back(analysis: Analysis, adata: Any, key: str) -> None:
    """Columns go to `var` as `<key>_<name>`, posteriors to `varm[key]`, options to `uns[key]`."""
    if not key or "/" in key:
        raise UsageError(f"The key {key!r} cannot be saved in an .h5ad file. Leave out any /.")
    table = analysis.table.iloc[:, analysis.experiment.counts.features.shape[1] :]
    rows = _rows(table.index.astype(str), adata.var_names)
    earlier = adata.uns.get(key, {})
    ours = list(earlier.get("columns", ())) if isinstance(earlier, Mapping) else []
    names = pd.Index([f"{key}_{x}".replace("/", "_") for x in table.columns])
    taken = [f"var[{x!r}]" for x in names if x in adata.var and x not in ours]
    taken += [f"{x}[{key!r}]" for x in ("uns", "varm") if key in getattr(adata, x) and not ours]
    if taken or not names.is_unique:
        clash = ", ".join(taken[:3]) or f"{listing(names[names.duplicated()])} twice"
        raise InputError(f"The AnnData would have {clash} overwritten. Choose another key.")

    def aligned(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.reset_index(drop=True).reindex(rows).set_axis(adata.var_names)

    var = adata.var.drop(columns=ours, errors="ignore")
    for name, (_, column) in zip(names, aligned(table).items(), strict=True):
        var[name] = column.to_numpy() if column.dtype.kind in "iuf" else _categories(column)
    adata.var = var
    options = {k: v for k, v in asdict(analysis.options).items() if v is not None}
    adata.uns[key] = {
        "params": options,
        "columns": list(names),
        "groups": list(analysis.groups),
        "reference": analysis.reference,
        "direction": analysis.direction,
    }
    adata.varm.pop(key, None)
    if analysis.posteriors is not None:  # an array: labels with a / cannot name HDF5 columns
        adata.varm[key] = aligned(analysis.posteriors).to_numpy()
        adata.uns[key]["patterns"] = list(analysis.posteriors.columns)


def _categories(column: pd.Series[Any]) -> pd.Categorical:
    codes, distinct = column.factorize()
    return pd.Categorical.from_codes(codes, pd.Index([str(x) for x in distinct], dtype=object))


def _rows(ids: pd.Index[str], var_names: pd.Index[str]) -> Any:
    """Each variable's row in the results, or -1."""
    if ids.equals(var_names):
        return np.arange(len(ids))
    if not ids.is_unique or not var_names.isin(ids).any():
        raise InputError(
            f"The results' ids ({listing(ids, 3)}) repeat, or are not the AnnData's var_names "
            f"({listing(var_names, 3)}). Give the object that was analysed."
        )
    return ids.get_indexer(var_names)
