"""Labels out of Label Studio and into it, in the formats of other tools."""
