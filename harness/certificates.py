"""A throw-away certificate authority."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness.ports import LOOPBACK

# Another organisation than the server's, or MongoDB would take the client for a cluster member.
CLIENT_SUBJECT = "CN=leafcutter,O=Clients"
_NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"


class Certificates:
    """An authority in `folder`, with a certificate for a loopback server and one for a client."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self.ca_file = folder / "ca.crt"
        self._request("ca", "/CN=Test authority", "-addext", "keyUsage=critical,keyCertSign")
        self.server_file = self.issue(
            "server", "/O=Servers/CN=localhost", f"IP:{LOOPBACK},DNS:localhost"
        )
        self.client_file = self.issue("client", "/O=Clients/CN=leafcutter", "DNS:client.test")

    def issue(self, name: str, subject: str, alternative_names: str) -> Path:
        """Returns a PEM file that holds both the key and the signed certificate."""
        self._request(
            name,
            subject,
            *("-CA", "ca.crt", "-CAkey", "ca.key"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", f"subjectAltName={alternative_names}"),
        )
        both = self._folder / f"{name}.pem"
        both.write_text("".join(both.with_suffix(part).read_text() for part in (".key", ".crt")))
        return both

    def _request(self, name: str, subject: str, *options: str) -> None:
        openssl = shutil.which("openssl", path=Path(sys.executable).parent) or "openssl"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(
            [openssl, "req", "-x509", *_NEW_KEY.split(), "-subj", subject, *files, *options],
            cwd=self._folder,
            check=True,
            capture_output=True,
        )
