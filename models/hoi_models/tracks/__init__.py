"""Which observed tracks a scene shows, and what they are called."""
