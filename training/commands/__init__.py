"""One file for each subcommand of `swincap-train`."""
