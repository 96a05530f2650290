"""What a caller gets: the answer, its maps, its confidence and its figure."""
