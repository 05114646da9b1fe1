"""A broker whose log directories are small disks that really fill."""

import os
import subprocess
from pathlib import Path

from tests.rigs.brokers.kafka import Kafka
from tests.rigs.programs import do_without, require

_MOUNT = "mv {0} {0}.seed && mkdir {0} && mount -t tmpfs -o size={1} tmpfs {0} && cp -R {0}.seed/. {0} && "


class SmallDisks(Kafka):
    """Each disk is a tmpfs in a mount namespace of the broker's own, so it ends with the broker."""

    def __init__(self, sizes, **options):
        """`sizes` has each log directory's name and its bytes."""
        if subprocess.run([require("unshare"), "-rm", "true"], capture_output=True, check=False).returncode:
            do_without("a kernel that allows `unshare -rm`")
        super().__init__(properties={"log.dirs": ",".join(sizes), "metadata.log.dir": "metadata"}, **options)
        self._sizes = sizes

    def disk(self, name):
        """The log directory, as other processes can reach it."""
        return Path(f"/proc/{self.pid()}/cwd/{name}")

    def free_bytes(self, name):
        volume = os.statvfs(self.disk(name))
        return volume.f_bavail * volume.f_frsize

    def _launch(self, brokers):
        mounts = "".join(_MOUNT.format(*disk) for disk in self._sizes.items())
        self._servers[1]._java[:0] = ["unshare", "-rm", "sh", "-c", f'{mounts}exec "$@"', "sh"]
        super()._launch(brokers)
