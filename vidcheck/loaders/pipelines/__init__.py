"""Take the video reader of a DALI pipeline, with its arguments and its videos, from the user's code."""
