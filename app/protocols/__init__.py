"""The routes. Each protocol has its own schemas and its own shape for errors."""
