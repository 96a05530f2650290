"""Scoring captions, and fitting the confidence."""
