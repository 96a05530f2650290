"""The kinds of model, each of which is a `swincap.model.Model`, and what they share."""
