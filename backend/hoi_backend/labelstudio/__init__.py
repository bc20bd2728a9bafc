"""The one place that knows Label Studio's frames, percentages, JSON and API."""
