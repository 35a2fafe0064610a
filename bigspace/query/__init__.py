"""Asking things of a finished space."""
