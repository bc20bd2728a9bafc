"""State that outlives a process: the database, and the cache of evidence."""
