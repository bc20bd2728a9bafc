"""The Label Studio backend and the `hoi` command. It imports `hoi_models`, never the reverse."""
