"""Other ways from Kafka into a database. One that cannot be had raises Unavailable."""
