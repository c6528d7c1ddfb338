"""From a finding to a bug report that anyone can run: a twin of the video, a script and a text."""
