"""The networks that edgeweed trains, in plain PyTorch. The robot never needs this package."""
