"""Models that draft tracks, hand events, relations and captions. Nothing here knows of Label Studio or HTTP."""
