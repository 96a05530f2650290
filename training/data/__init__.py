"""From caption files and folders of photos to training samples."""
