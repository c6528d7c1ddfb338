"""The recorder. It runs inside the user's job, notes each call to a decoding library, and judges nothing."""
