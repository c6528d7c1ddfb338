"""What is fit to train on. Good lists, good episodes and `fix --whole` only write these decisions out."""
