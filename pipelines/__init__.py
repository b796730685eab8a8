"""End-to-end runs. They are not installed: run them from the root of the repository."""
