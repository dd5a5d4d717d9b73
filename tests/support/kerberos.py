"""A real MIT key distribution centre on loopback."""

import os

from sandboxlib.system import HOST, Daemon, free_port, run, server_folder

REALM = "SANDBOX.TEST"

# Nothing here is looked up in DNS, and a ticket that has expired is not forgiven.
CONFIGURATION = """
[libdefaults]
default_realm = {realm}
default_ccache_name = FILE:{folder}/default.ccache
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
rdns = false
clockskew = 2
udp_preference_limit = 1

[realms]
{realm} = {{
    kdc = {address}
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
}}

[logging]
kdc = STDERR
"""


class Kdc(Daemon):
    def __init__(self, folder):
        super().__init__(server_folder(folder))
        self.configuration = folder / "krb5.conf"
        self.configuration.write_text(
            CONFIGURATION.format(realm=REALM, folder=folder, address=f"{HOST}:{free_port()}")
        )
        self._environment = {
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
            "KRB5_CONFIG": str(self.configuration),
            "KRB5_KDC_PROFILE": str(self.configuration),
        }
        self.run("kdb5_util", "create", "-s", "-P", os.urandom(8).hex())

    def run(self, *command):
        """Run one of Kerberos's programs as the servers' user."""
        run(["env", *command], as_server=True, env=self._environment)

    def start(self):
        self.spawn(["env", "krb5kdc", "-n"], self._environment)
        self.wait_ready(lambda: "commencing operation" in self.recent_log())

    def add_principal(self, name, ticket_seconds=3600):
        """Returns the path of its keytab."""
        keytab = self.folder / f"{name.replace('/', '-')}.keytab"
        self.run("kadmin.local", "addprinc", "-randkey", "-maxlife", f"{ticket_seconds}s", name)
        self.run("kadmin.local", "ktadd", "-k", keytab, name)
        return keytab
