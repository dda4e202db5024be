"""Tests that use the built program as a user would."""
