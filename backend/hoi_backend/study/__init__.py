"""User studies: setting one up, its logs as tables, and the report."""
