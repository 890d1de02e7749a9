"""The initiator: calls the CFSU, the SDAU and the JCU in turn for a user, and stores the result."""
