"""`vidcheck stuck`: from a running job to the video that it hangs on."""
