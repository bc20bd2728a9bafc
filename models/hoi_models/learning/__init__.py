"""Learning from reviewed scenes, and judging what was learned."""
