"""Where things are kept: files at any fsspec URL, the Zarr layout of a space, blocked sparse matrices."""
