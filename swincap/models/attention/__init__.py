"""An image encoder with an attention decoder and beam search: what the trainer makes."""
