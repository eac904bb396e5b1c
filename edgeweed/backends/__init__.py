"""Tensors in and out, on one inference library or another."""
