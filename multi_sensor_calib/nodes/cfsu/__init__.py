"""The configuration file storage unit: serves the store, and publishes the results in force on /tf_static."""
