"""What a loader will do with a video, as far as its packets tell. `Predictor` is the way in."""
