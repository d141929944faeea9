"""--web.config.file, against OpenSSL as the client and promtool as a second reader."""

import base64
import contextlib
import http.client
import re
import signal
import ssl
import subprocess
import threading
import warnings

import pytest

from harness.certificates import Authority
from harness.exporter import Exporter
from harness.paths import fetched
from harness.wait import wait_for
from live.startup import check_refusal, run_exporter

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import crypt

HASH = crypt.crypt("sécret:1", crypt.mksalt(crypt.METHOD_BLOWFISH, rounds=256))
TLS = "tls_server_config:\n  cert_file: server.crt\n  key_file: server.key\n"
VERIFY = f"{TLS}  client_ca_file: ca.crt\n  client_auth_type: "
USERS = f"basic_auth_users:\n  alice: {HASH}\n"


class Site:
    """A folder of certificates, on the host for the client and on the exporter's machine."""

    def __init__(self, machine, local):
        self.machine, self.local, self.folder = machine, local, machine.tmpdir()
        self.ca = Authority(local, "ca")
        self.clients = {
            "good": self.ca.issue("good", "clientAuth", "DNS:prometheus.example,IP:192.0.2.1"),
            "other": self.ca.issue("other", "clientAuth", "DNS:prometheus.example.net"),
            "server": self.ca.issue("server", "serverAuth", "IP:127.0.0.1,DNS:prometheus.example"),
            "foreign": Authority(local, "stranger").issue("foreign", "clientAuth", "DNS:prometheus.example"),
        }
        for name in ("ca.crt", "server.crt", "server.key", "good.key"):
            self.put(name, (local / name).read_bytes())

    def put(self, name, data):
        self.machine.write(f"{self.folder}/new", data)
        self.machine.run(f"chmod 644 {self.folder}/new && mv {self.folder}/new {self.folder}/{name}")

    def flag(self, text):
        self.put("web.yml", text)
        return f"--web.config.file={self.folder}/web.yml"

    def exporter(self, text):
        return Exporter(self.machine, self.flag(text), "--collector.disable-defaults", "--collector.softirq")

    def connect(self, exporter, client=None, version=None):
        context = ssl.create_default_context(cafile=self.ca.cert)
        if version:
            context.set_ciphers("ALL:@SECLEVEL=0")
            context.minimum_version = context.maximum_version = version
        if client:
            context.load_cert_chain(*self.clients[client])
        return context.wrap_socket(self.machine.connect(exporter.port), server_hostname="127.0.0.1")

    def is_served(self, exporter, client=None, version=None):
        try:
            with self.connect(exporter, client, version) as connection:
                connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
                return connection.recv(12).endswith(b" 200")
        except (ssl.SSLError, ConnectionError):
            return False

    def promtool_accepts(self, text):
        (self.local / "web.yml").write_bytes(text.encode() if isinstance(text, str) else text)
        promtool = fetched("prometheus-3") / "usr/bin/promtool"
        return subprocess.run([promtool, "check", "web-config", self.local / "web.yml"],
                              capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def site(live, tmp_path_factory):
    return Site(live, tmp_path_factory.mktemp("pki"))


def basic(user, password, scheme="Basic"):
    return {"Authorization": f"{scheme} {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
@pytest.mark.parametrize("setting, served", [
    ("", {"TLSv1_2", "TLSv1_3"}), ("  min_version: TLS13\n", {"TLSv1_3"}), ("  max_version: TLS12\n", {"TLSv1_2"})])
def test_tls_versions(site, setting, served):
    with site.exporter(TLS + setting) as exporter:
        versions = ("TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3")
        assert {one for one in versions if site.is_served(exporter, version=ssl.TLSVersion[one])} == served
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            exporter.request("/metrics")


@pytest.mark.parametrize("setting, served", [
    ("RequireAndVerifyClientCert", {"good", "other"}),
    ("RequireAndVerifyClientCert\n  client_allowed_sans: [a.example, prometheus.example]", {"good"}),
    ("VerifyClientCertIfGiven\n  client_allowed_sans: [192.0.2.1]", {"good"}),
    ("VerifyClientCertIfGiven", {None, "good", "other"}),
    ("RequireAnyClientCert", {"good", "other", "server", "foreign"}),
    ("RequestClientCert", {None, "good", "other", "server", "foreign"}),
])
def test_client_certificates_are_enforced(site, setting, served):
    with site.exporter(VERIFY + setting) as exporter:
        for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
            assert {one for one in (None, *site.clients) if site.is_served(exporter, one, version)} == served


def test_each_kind_of_failed_handshake_is_logged_once(site):
    def fail_thrice(attempt, reason):
        for _ in range(3):
            with contextlib.suppress(ssl.SSLError, ConnectionError, http.client.HTTPException):
                assert not attempt()
        wait_for(lambda: reason in exporter.log)

    def distrust():
        ssl.create_default_context().wrap_socket(site.machine.connect(exporter.port), server_hostname="x").close()

    with site.exporter(VERIFY + "RequireAndVerifyClientCert\n  min_version: TLS13\n  cipher_suites: []") as exporter:
        site.machine.connect(exporter.port).close()
        assert site.is_served(exporter, "good")
        fail_thrice(lambda: site.is_served(exporter, "good", ssl.TLSVersion.TLSv1_2), "no TLS version or cipher")
        assert exporter.log.count("handshake failed") == 1
        fail_thrice(lambda: exporter.request("/metrics"), "did not speak TLS")
        fail_thrice(lambda: site.is_served(exporter), "sent no certificate")
        fail_thrice(lambda: site.is_served(exporter, "foreign"), "certificate was refused")
        fail_thrice(distrust, "trusts our certificate")
    assert exporter.log.count("handshake failed") == 5


@pytest.mark.parametrize("algorithm", ["ec", "rsa"])
def test_a_certificate_that_may_not_sign_is_named_as_the_cause(site, algorithm):
    for path in site.ca.issue("mute", "serverAuth", "IP:127.0.0.1", "keyUsage=keyEncipherment", algorithm=algorithm):
        site.put(path.name, path.read_bytes())
    with site.exporter(TLS.replace("server.", "mute.")) as exporter:
        assert not site.is_served(exporter)
        wait_for(lambda: re.search("handshake failed.*digitalSignature", exporter.log))


def test_a_rotated_certificate_is_picked_up_and_a_broken_one_is_not(site):
    def serial():
        with site.connect(exporter) as connection:
            return connection.getpeercert()["serialNumber"]

    cert, key = site.ca.issue("rotated", "serverAuth", "IP:127.0.0.1")
    site.put("turn.crt", (site.local / "server.crt").read_bytes())
    site.put("turn.key", (site.local / "server.key").read_bytes())
    with site.exporter(TLS.replace("server.", "turn.")) as exporter, site.connect(exporter) as kept:
        first = serial()
        site.put("turn.crt", cert.read_bytes())
        wait_for(lambda: "keeping the old" in exporter.log, what="the mismatch with the key to be seen")
        exporter.process.signal(signal.SIGHUP)
        wait_for(lambda: exporter.log.count("keeping the old") == 2, what="the files to be read again")
        assert serial() == first
        site.put("turn.key", key.read_bytes())
        wait_for(lambda: serial() != first)
        kept.sendall(b"GET /-/ready HTTP/1.1\r\nHost: x\r\n\r\n")
        assert re.match(rb"HTTP/1.1 200 .*Connection: close", kept.recv(1000), re.S)


def test_basic_auth_covers_every_page_and_survives_an_emptied_file(site):
    with site.exporter(USERS + "http_server_config: {headers: {X-Frame-Options: deny}}\n") as exporter:
        for path in ("/", "/metrics", "/stalls", "/-/healthy", "/nowhere"):
            refusal = exporter.request(path)
            assert (refusal.status, refusal.headers["X-Frame-Options"]) == (401, "deny")
            assert refusal.headers["WWW-Authenticate"].startswith("Basic")
        for _ in range(2):
            assert exporter.request("/metrics", headers=basic("alice", "sécret:1", "bAsIc")).status == 200
            for wrong in (basic("alice", "sécret"), basic("alice", ""), basic("bob", "sécret:1"),
                          basic("alice", "sécret:1\0x"), basic("alice", HASH), {"Authorization": "Basic !"}):
                assert exporter.request("/metrics", headers=wrong).status == 401

        site.put("web.yml", "")
        wait_for(lambda: "cannot be switched off" in exporter.log)
        assert exporter.request("/metrics").status == 401
        site.put("web.yml", USERS.replace("alice", "bob"))
        wait_for(lambda: exporter.request("/metrics", headers=basic("bob", "sécret:1")).status == 200)
        assert exporter.request("/metrics", headers=basic("alice", "sécret:1")).status == 401


def test_wrong_passwords_keep_no_scrape_out(site):
    statuses, stop = set(), threading.Event()

    def guess():
        while not stop.is_set():
            with contextlib.suppress(OSError):
                statuses.add(exporter.request("/metrics", headers=basic("alice", "guess")).status)

    with site.exporter(USERS) as exporter:
        assert exporter.request("/metrics", headers=basic("alice", "sécret:1")).status == 200
        guessers = [threading.Thread(target=guess) for _ in range(12)]
        for one in guessers:
            one.start()
        try:
            wait_for(lambda: 429 in statuses)
            assert {exporter.request("/metrics", headers=basic("alice", "sécret:1")).status for _ in range(20)} == {200}
        finally:
            stop.set()
            for one in guessers:
                one.join()
    assert statuses == {401, 429}


@pytest.mark.parametrize("text", [
    USERS.replace("\n", "\r\n"), "\ufeff" + USERS, USERS.encode("utf-16"), USERS.rstrip(),
    f"---\n# users\nbasic_auth_users:\n    'alice': \"{HASH}\"  # hers\n...\n",
    f'{{basic_auth_users: {{alice: "{HASH}"}}, http_server_config: {{http2: false}}, tls_server_config: null}}',
], ids=["crlf", "bom", "utf-16", "no newline", "quoted", "flow"])
def test_every_spelling_reads_the_same(site, text):
    assert site.promtool_accepts(text)
    with site.exporter(text) as exporter:
        assert [exporter.request("/", headers=basic("alice", one)).status for one in ("sécret:1", "x")] == [200, 401]


@pytest.mark.parametrize("text, cause, fix, promtool_accepts", [
    (USERS + f"  alice: {HASH}\n", "line 3: alice is given twice", "keep one", False),
    (TLS + "  client_auth_typ: x\n", "line 4: unknown key client_auth_typ", "client_auth_type", False),
    ("basic_auth_user: {}\n", "line 1: unknown key", "basic_auth_users", False),
    ("basic_auth_users:\n  alice: hunter2\n", "line 2: alice needs a bcrypt hash", "htpasswd", False),
    ("basic_auth_users:\n\talice: x\n", "line 2", "YAML", False),
    ("tls_server_config:\n  cert_file: server.crt\n", "line 2", "key_file", False),
    (TLS.replace("server.key", "good.key"), "cannot use the certificate", "matching pair", False),
    (TLS.replace("server.key", "none.key"), "none.key", "check the path", False),
    (TLS + "  client_ca_file: ca.crt\n", "nothing uses", "client_auth_type", False),
    (VERIFY + "Require\n", "line 5", "RequireAndVerifyClientCert", False),
    ("http_server_config: {headers: {Server: x}}\n", "line 1", "X-Frame-Options", False),
    ("a: " + "[" * 100000, "line 1", "nest too deeply", False),
    # Valid for Prometheus, but weaker here than it would look.
    (TLS + "  cipher_suites: [TLS_AES_128_GCM_SHA256]\n", "line 4: cipher_suites is not implemented", "remove", True),
    (TLS + "  curve_preferences: [X25519]\n", "line 4: curve_preferences is not implemented", "remove", True),
    (TLS + "  min_version: TLS10\n", "line 4: min_version", "TLS12", True),
    (TLS + "  client_auth_type: RequireAndVerifyClientCert\n", "no CA", "client_ca_file", True),
    (TLS + "---\n" + USERS, "line 5: this would be ignored", "---", True),
    ("#" * (1 << 20) + "\n", "not a plain file", "1048576 bytes", True),
], ids=lambda value: value[:24] if isinstance(value, str) else "")
def test_a_bad_file_is_refused_with_its_line(site, text, cause, fix, promtool_accepts):
    check_refusal(run_exporter(site.machine, site.flag(text)), 2, cause, fix)
    assert site.promtool_accepts(text) == promtool_accepts
