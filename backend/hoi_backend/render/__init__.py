"""A scene drawn over its video, and as a timeline."""
