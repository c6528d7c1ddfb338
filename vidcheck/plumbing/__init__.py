"""What any program needs: JSON, atomic files, quoting and wording."""
