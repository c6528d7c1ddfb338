"""`--together`: videos that pass alone, through one reader."""
