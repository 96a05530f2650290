"""What linear layers on an encoder's features say of a picture: its tags, kind and domain."""
