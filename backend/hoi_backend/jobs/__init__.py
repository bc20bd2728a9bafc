"""Work that needs pixels or the backbones, done outside the web process."""
