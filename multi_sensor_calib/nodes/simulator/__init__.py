"""The simulator node: publishes a simulated rig's images and scans as live topics."""
