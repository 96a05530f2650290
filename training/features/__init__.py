"""From photos to what the network is fed."""
