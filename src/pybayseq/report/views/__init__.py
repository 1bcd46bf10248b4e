"""Each view's data, prepared once as a `Chart` for both the page and `pybayseq.plot`."""
