"""Files with a row for each photo: their formats, and what is remembered of each row."""
