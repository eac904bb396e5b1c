"""The cameras and the speed source check each other, and together give the motion and its error bound."""
