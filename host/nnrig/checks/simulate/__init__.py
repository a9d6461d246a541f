"""`simulate`: the user's own firmware with its sensors, and a check of every inference that it makes."""
