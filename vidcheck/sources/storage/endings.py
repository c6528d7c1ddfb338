"""The endings by which a name is known for a video's."""

VIDEO_ENDINGS = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".divx", ".flv", ".f4v"),
        *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".m2v", ".ps", ".vob", ".wmv", ".asf", ".ogv", ".mxf"),
        *(".h264", ".264", ".h265", ".265", ".hevc", ".ivf", ".obu", ".y4m", ".nut", ".mjpeg", ".mjpg"),
        *(".dv", ".rm", ".rmvb"),
    }
)
