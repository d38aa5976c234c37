"""Headless Chromium, kept off the network."""

import os
import subprocess


def chromium(page, scratch, *flags):
    """Opens a file, and returns what Chromium printed."""
    always = [
        *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--disable-quic"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={scratch / 'profile'}"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    arguments = ["chromium", *always, *flags, page.as_uri()]
    return subprocess.run(arguments, capture_output=True, check=True, timeout=90).stdout
