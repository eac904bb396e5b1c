"""Checks of a robot before it goes to the field."""
