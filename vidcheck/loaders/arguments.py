"""What vidcheck does with the arguments that training code gives to a loader's library."""

# They choose the videos, their order or the extra outputs, or tune the pipeline. No picture depends on them.
_DALI_SCHEDULING = (
    *("filenames", "file_list", "file_root", "labels", "file_list_include_end", "file_list_rounding"),
    *("random_shuffle", "shuffle_after_epoch", "initial_fill", "seed", "name", "lazy_init", "preserve"),
    *("shard_id", "num_shards", "stick_to_shard", "pad_last_batch", "enable_frame_num", "enable_timestamps"),
    *("prefetch_queue_depth", "read_ahead", "dont_use_mmap", "skip_cached_images", "tensor_init_bytes"),
    *("bytes_per_sample_hint", "batch_size", "num_threads", "device_id"),
    *("uniform_sample", "affine", "blocking", "no_copy"),
)
# What `fn.readers.video_resize` has beyond `fn.readers.video`.
DALI_RESIZING = frozenset(
    {
        *("size", "resize_x", "resize_y", "resize_z", "resize_shorter", "resize_longer", "max_size", "mode"),
        *("interp_type", "mag_filter", "min_filter", "antialias", "subpixel_scale"),
        *("roi_start", "roi_end", "roi_relative", "minibatch_size", "temp_buffer_hint"),
    }
)
# These give the unit of a list's ranges. They describe the user's list, and not vidcheck's probes.
DALI_LIST_UNITS = ("file_list_frame_num", "file_list_format")
DALI_IGNORED = frozenset({*_DALI_SCHEDULING, *DALI_RESIZING})
DALI_FRAME_CHOICES = ("frames", "start_frame", "end_frame")
# The rest of `fn.readers.video`'s must be known where that reader is only forecast. Some change a forecast.
FORECAST_OPTIONS = ("step", "pad_sequences", "skip_vfr_check", "file_list_include_preceding_frame")
LEGACY_READER_OPTIONS = frozenset(
    {*FORECAST_OPTIONS, "additional_decode_surfaces", "channels", "dtype", "image_type", "normalized"}
)
DALI_OPTIONS = frozenset(
    {*LEGACY_READER_OPTIONS, "pad_mode", "fill_value", "last_sequence_policy", "uniform_sample"}
)

# By option: the flag that gives it.
FLAGS = {
    "sequence_length": "--sequence-length",
    "stride": "--stride",
    "device": "--device",
    "ctx": "--device",
}
SET_BY_VIDCHECK = ("sequence_length", "stride")  # no loader is given these, not even the user's own
