"""The part of the Python host that is Python. Nothing here is for users to import."""
