"""Per-hand events: finding spans and completing them under locks (IMPACT-HOI, LPEC)."""
