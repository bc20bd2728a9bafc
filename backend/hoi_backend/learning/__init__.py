"""The learning loop: from annotations or scene files to a published revision."""
