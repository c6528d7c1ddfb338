"""Check the video of a LeRobot camera against the rows of its episodes."""
