"""Find the packets that an MPEG transport stream has lost. FFmpeg only warns of them, and decodes on."""

import numpy as np

_SYNC_BYTE = 0x47
_LAYOUTS = ((188, 0), (192, 4), (204, 0))  # the bytes of a packet, and those before its header
_PACKETS_AT_A_TIME = 1 << 15
_DISCONTINUITY, _RANDOM_ACCESS = 0x80, 0x40  # flags of an adaptation field


def first_lost_packet_offset(path: str, stream_id: int) -> int | None:
    """Return the byte at which a stream's counter first skips, unless that is where two files were joined."""
    with open(path, "rb") as file:
        start = file.read(3 * max(_LAYOUTS)[0])
        layouts = (one for one in _LAYOUTS if start[one[1] :: one[0]][:3] == bytes([_SYNC_BYTE]) * 3)
        if (layout := next(layouts, None)) is None:
            return None
        (size, prefix), offset = layout, file.seek(0)
        last_counter, tables_before = None, 0
        while len(block := file.read(size * _PACKETS_AT_A_TIME)) >= size:
            packets = np.frombuffer(block, np.uint8, len(block) // size * size).reshape(-1, size)
            sync, high, low, control, field_bytes, flags = packets[:, prefix : prefix + 6].astype(int).T
            ids = np.where(sync == _SYNC_BYTE, (high & 0x1F) << 8 | low, -1)
            flags = np.where((control & 0x20 > 0) & (field_bytes > 0), flags, 0)
            own = np.flatnonzero((ids == stream_id) & ((control & 0x10 > 0) | (flags & _DISCONTINUITY > 0)))
            tables = tables_before + np.cumsum(ids == 0)
            if len(own):
                counters = control[own] & 0xF
                steps = np.diff(counters, prepend=counters[0] if last_counter is None else last_counter) % 16
                # A file starts with its table of programmes, and then a picture to start decoding at.
                follows_table = np.diff(tables[own], prepend=0) > 0
                starts_anew = (flags[own] & _RANDOM_ACCESS > 0) | (counters == 0)
                is_join = follows_table & (high[own] & 0x40 > 0) & starts_anew
                if len(lost := own[(steps > 1) & ~is_join & (flags[own] & _DISCONTINUITY == 0)]):
                    return offset + int(lost[0]) * size
                last_counter = counters[-1]
            tables_before = tables[-1] - (tables[own[-1]] if len(own) else 0)
            offset += len(block)
    return None
