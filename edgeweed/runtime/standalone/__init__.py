"""`edgeweed bridge`: the valves without a camera or a model."""
