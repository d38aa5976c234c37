"""Small files that declare a huge image, in each format that is read."""

import struct
import zlib

from tests.helpers import picture


def declaring_13000(format, layout, **options):
    """A picture of 61x47, with that size changed wherever it is written."""
    data = picture(size=(61, 47), format=format, **options)
    return data.replace(layout(61, 47), layout(13000, 13000))


def small_files_of_huge_images():
    def packed(fields):
        return lambda width, height: struct.pack(fields, width, height)

    def tiff_tags(width, height):
        return struct.pack("<HHIIHHII", 256, 4, 1, width, 257, 4, 1, height)

    def webp_bits(width, height):
        return struct.pack("<BI", 0x2F, width - 1 | height - 1 << 14)

    png = declaring_13000("PNG", packed(">II"))
    gif = b"GIF89a\xc8\x32\xc8\x32\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
    return [
        gif,
        png[:29] + zlib.crc32(png[12:29]).to_bytes(4) + png[33:],
        declaring_13000("JPEG", lambda width, height: struct.pack(">HH", height, width)),
        declaring_13000("GIF", packed("<HH")),
        declaring_13000("BMP", packed("<II")),
        declaring_13000("TIFF", tiff_tags),
        declaring_13000("PPM", lambda *size: b"%d %d" % size),
        declaring_13000("WEBP", webp_bits, lossless=True),
        declaring_13000("AVIF", packed(">II")),
        declaring_13000("JPEG2000", packed(">II"), no_jp2=True),
    ]
