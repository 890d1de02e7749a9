"""The viewer node: publishes overlays, the coloured cloud and frusta for rviz2."""
