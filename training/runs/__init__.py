"""Whole runs, and what they leave on disk."""
