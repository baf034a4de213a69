"""Fits of linearmodels, which are read without importing it."""
