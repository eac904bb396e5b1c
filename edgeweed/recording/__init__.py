"""The flight recorder, and what reads its files: replay, export and the report."""
