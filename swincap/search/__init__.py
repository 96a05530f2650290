"""From a decoder's steps to whole sentences."""
