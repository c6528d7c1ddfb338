"""What any program needs: JSON, atomic files, quoting, wording and a second try."""
