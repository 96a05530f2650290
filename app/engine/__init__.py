"""From the bytes of an upload to a caption."""
