"""Frames in: live cameras, video files and photos."""
