"""LeRobot datasets. Each module has a layer of its own, so this one imports none of them."""
