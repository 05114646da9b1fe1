"""The image's health check: exits 0 if the daemon answers /live. It needs the standard library alone."""

import http.client
import os
import sys

address = (
    os.environ.get("ELMAN_ADMIN__METRICS_ADDRESS")
    or os.environ.get("ELMAN_ADMIN__ADMIN_ADDRESS")
    or "127.0.0.1:8950"
)
host, _, port = address.strip().rpartition(":")
host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
try:
    link = http.client.HTTPConnection(f"{host}:{port}", timeout=5)
    link.request("GET", "/live")
    status = link.getresponse().status
except (OSError, http.client.HTTPException) as error:
    sys.exit(f"no answer from {host}:{port}: {error}")
if status != 200:
    sys.exit(f"/live answered {status}")
