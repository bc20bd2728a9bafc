"""How much authority each proposal gets (IMPACT-HOI, TSC)."""
