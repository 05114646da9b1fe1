"""A Kerberos KDC on loopback, with files of its own. Nothing of this machine's Kerberos setup is read."""

import os
import signal
import subprocess

from elman.demo.process import Child
from elman.demo.server import HOST
from tests.rigs.ports import Ports
from tests.rigs.programs import require
from tests.rigs.waiting import wait_until

REALM = "ELMAN.TEST"


class Kdc:
    def __init__(self, folder):
        self._folder, self._ports = folder, Ports()
        folder.mkdir()
        port = self._ports.take()
        self.config, profile = folder / "krb5.conf", folder / "kdc.conf"
        self.config.write_text(self.config_for(port))
        profile.write_text(
            # TCP alone, since `Ports` reserves a number by binding it for UDP.
            f'[kdcdefaults]\nkdc_listen = ""\nkdc_tcp_listen = {HOST}:{port}\n'
            f"[realms]\n{REALM} = {{\ndatabase_name = {folder}/principals\n"
            f"key_stash_file = {folder}/stash\n}}\n"
            "[logging]\nkdc = STDERR\n"
        )
        self.env = {"KRB5_CONFIG": str(self.config), "KRB5CCNAME": f"FILE:{folder}/no-cache"}
        """What a client needs in its environment."""
        self.env["KRB5_CLIENT_KTNAME"] = f"FILE:{folder}/no-keytab"
        self._own_env = self.env | {"KRB5_KDC_PROFILE": str(profile)}
        self._run("kdb5_util", "create", "-s", "-P", "made-up")
        variables = [f"{name}={value}" for name, value in self._own_env.items()]
        self._child = Child(["env", *variables, require("krb5kdc"), "-n"], folder, folder / "kdc.log")
        wait_until(lambda: "commencing operation" in self._child.output(), what="the KDC")

    @staticmethod
    def config_for(port):
        return (
            f"[libdefaults]\ndefault_realm = {REALM}\ndns_lookup_kdc = false\ndns_lookup_realm = false\n"
            'dns_canonicalize_hostname = false\nrdns = false\nqualify_shortname = ""\n'
            "udp_preference_limit = 1\n"
            f"[realms]\n{REALM} = {{\nkdc = {HOST}:{port}\n}}\n"
        )

    def keytab(self, principal, *options):
        """A new keytab, which makes any earlier one of the principal useless."""
        path = self._folder / f"{len(list(self._folder.glob('*.keytab')))}.keytab"
        self._run("kadmin.local", "-q", f"addprinc -randkey {' '.join(options)} {principal}")
        self._run("kadmin.local", "-q", f"ktadd -k {path} {principal}")
        return path

    def cache(self, principal):
        """A file of tickets, as `kinit` leaves it."""
        path = self._folder / f"{principal}.cache"
        self._run("kinit", "-k", "-t", self.keytab(principal), "-c", f"FILE:{path}", principal)
        return path

    def tickets_given(self, principal):
        lines = self._child.output().splitlines()
        return sum("AS_REQ" in line and "ISSUE" in line and f" {principal}@" in line for line in lines)

    def freeze(self):
        self._child.signal(signal.SIGSTOP)

    def thaw(self):
        self._child.signal(signal.SIGCONT)

    def close(self):
        self._child.kill()
        self._ports.release()

    def _run(self, program, *arguments):
        environment = os.environ | self._own_env
        done = subprocess.run([require(program), *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
