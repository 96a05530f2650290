"""`swincap caption`, over any number of photos."""
