"""Camera geometry and the rolling ground map."""
