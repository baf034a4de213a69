"""Fits of pyfixest, which are read without importing it."""
