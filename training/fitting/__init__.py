"""Batches, losses and the loop that fits the weights."""
