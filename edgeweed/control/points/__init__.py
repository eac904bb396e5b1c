"""Point tools: plants one by one, their stems, and when each reaches the tool."""
