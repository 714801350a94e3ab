"""Expanding a sweep, running it, and the results folder."""
