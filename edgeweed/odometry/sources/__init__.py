"""The ports and buses that readings come from, behind one interface."""
