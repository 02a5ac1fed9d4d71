"""What `explain` says of a compilation. `report` puts it together."""
