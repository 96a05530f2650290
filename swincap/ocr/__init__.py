"""Reading the text in a picture, and choosing what of it a caption quotes."""
