"""What linear layers on an encoder's features say of a picture: its tags, and its kind."""
