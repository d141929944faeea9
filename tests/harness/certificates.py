"""Keys and certificates, made by openssl."""

import subprocess

NEW_KEY = {"ec": ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"], "rsa": ["rsa:2048"]}


class Authority:
    def __init__(self, folder, name):
        self._folder = folder
        self.cert, self._key = self._make(name, "basicConstraints=critical,CA:TRUE")

    def issue(self, name, purpose, sans, *extensions, algorithm="ec"):
        """The paths of a certificate and of its key."""
        return self._make(name, "basicConstraints=CA:FALSE", f"extendedKeyUsage={purpose}", f"subjectAltName={sans}",
                          *extensions, signer=["-CA", self.cert, "-CAkey", self._key], algorithm=algorithm)

    def _make(self, name, *extensions, signer=(), algorithm="ec"):
        cert, key = self._folder / f"{name}.crt", self._folder / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-config", "/dev/null", "-newkey", *NEW_KEY[algorithm], "-nodes",
                        "-days", "2", "-subj", f"/CN={name}", "-out", cert, "-keyout", key, *signer,
                        *(word for one in extensions for word in ("-addext", one))],
                       check=True, capture_output=True)
        return cert, key
