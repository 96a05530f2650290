"""What makes the built-in models: their photos, tags, kinds and model-written captions."""
