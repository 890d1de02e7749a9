"""Each method takes one pair of sensors from their front ends to a solved problem; `rig` joins the pairs."""
