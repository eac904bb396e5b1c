"""Building FP16 and INT8 graphs, behind an accuracy gate."""
