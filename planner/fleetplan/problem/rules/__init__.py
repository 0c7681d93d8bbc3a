"""Each rule, defined once, as a few primitives that every engine interprets."""
