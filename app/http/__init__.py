"""From a connection to the bytes of an upload."""
