"""A broker whose log directories are small disks that really fill."""

import os
import subprocess
from pathlib import Path

from tests.rigs.brokers.kafka import Kafka
from tests.rigs.programs import do_without, require

_MOUNT = (
    "mkdir -p {0} && mv {0} {0}.seed && mkdir {0} && "
    "mount -t tmpfs -o size={1} tmpfs {0} && cp -R {0}.seed/. {0} && "
)


class SmallDisks(Kafka):
    """Each disk is a tmpfs in a mount namespace of the broker's own, so it ends with the broker."""

    def __init__(self, sizes, brokers=1, **options):
        """`sizes` has each log directory's name and its bytes. Every broker gets the same."""
        if subprocess.run([require("unshare"), "-rm", "true"], capture_output=True, check=False).returncode:
            do_without("a kernel that allows `unshare -rm`")
        properties = {"log.dirs": ",".join(sizes), "metadata.log.dir": "metadata"}
        super().__init__(brokers, properties=properties, **options)
        self._sizes = sizes

    def disk(self, name, broker=1):
        """The log directory, as other processes can reach it."""
        return Path(f"/proc/{self.pid(broker)}/cwd/{name}")

    def free_bytes(self, name, broker=1):
        volume = os.statvfs(self.disk(name, broker))
        return volume.f_bavail * volume.f_frsize

    def used_share(self, name, broker=1):
        volume = os.statvfs(self.disk(name, broker))
        return 1 - volume.f_bavail / volume.f_blocks

    def resize(self, name, size, broker=1):
        enter = [
            require("nsenter"),
            f"--target={self.pid(broker)}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        folder = self.folder / str(broker) / name
        subprocess.run([*enter, "mount", "-o", f"remount,size={size}", "tmpfs", str(folder)], check=True)

    def _launch(self, brokers):
        """A broker starts only once, since its disks end with it."""
        mounts = "".join(_MOUNT.format(*disk) for disk in self._sizes.items())
        for broker in brokers:
            self._servers[broker]._java[:0] = ["unshare", "-rm", "sh", "-c", f'{mounts}exec "$@"', "sh"]
        super()._launch(brokers)
