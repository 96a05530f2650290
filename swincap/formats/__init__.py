"""What particular image formats need before, or in place of, Pillow's own readers."""
