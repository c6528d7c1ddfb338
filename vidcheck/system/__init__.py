"""What any program needs: processes, the machine and its GPU, JSON, atomic files, quoting and wording."""
