"""What in the packets explains or predicts a failure, and which ffmpeg command removes it."""
