"""The pretrained half of the teacher: a vision transformer that describes each patch of a photo."""
