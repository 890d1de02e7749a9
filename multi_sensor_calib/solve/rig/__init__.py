"""The whole rig: which pairs to measure, and one consistent tree from them."""
