"""What the data of one sensor shows. Each feature is computed once, for every method and every other sensor."""
