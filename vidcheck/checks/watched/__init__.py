"""Judge the pictures that a job really got from one video."""
