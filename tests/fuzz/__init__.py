"""`make fuzz`: random cases for as long as you like. tests/safety runs a few of each kind."""
