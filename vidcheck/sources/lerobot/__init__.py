"""Read the metadata and the tables of a LeRobot dataset."""
