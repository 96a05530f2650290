"""XMP sidecars: how swincap's words join those of people, in the sidecar and in the photo."""
