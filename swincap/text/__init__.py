"""Sentences to words to ids, and back."""
