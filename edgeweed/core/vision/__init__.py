"""The values that go into and come out of perception."""
