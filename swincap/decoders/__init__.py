"""Features to the next word: the decoders, and the steppers that run them."""
