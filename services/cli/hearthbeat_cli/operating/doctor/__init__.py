"""`hearthbeat doctor`: checks of the disk, the clock, the brokers and each route."""
